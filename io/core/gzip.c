#include "io/core/gzip.h"

#include <math.h>
#include <unistd.h>

gzFile ar_open_gzip(const ar_source *source) {
    gzFile stream = gzdopen(dup(source->file), "rb");
    if (stream)
        gzbuffer(stream, 1 << 15);
    else
        ar_fail_source(source);
    return stream;
}

int64_t ar_inflate(const ar_source *source, gzFile stream, char *out, int64_t count) {
    char discarded[1 << 16];
    int64_t done = 0;
    int status = Z_OK;
    /* From zlib 1.3.2 on, the next read forgets that this one met the file's end too soon. */
    for (int got = 1; done < count && got > 0 && status == Z_OK; done += ar_max(got, 0)) {
        got = gzread(stream, out ? out + done : discarded,
                     (unsigned)ar_min(out ? 1 << 30 : sizeof discarded, count - done));
        gzerror(stream, &status);
    }
    if (status == Z_ERRNO) ar_fail_source(source);
    if (status != Z_OK)
        ar_refuse_source(source, "the gzip data is %s",
                         status == Z_BUF_ERROR ? "truncated" : "damaged");
    return done;
}

int64_t ar_inflated_length(const ar_source *source, gzFile stream, double most) {
    const int64_t limit = (int64_t)fmin(most, 0x1p62),
                  length = ar_inflate(source, stream, NULL, limit);
    if (length >= limit)
        ar_fail(&source->ctx->device,
                "%s will not fit: it inflates to more than %s, which is the limit that the free "
                "memory sets",
                source->path, ar_bytes_text((double)limit).text);
    gzrewind(stream);
    return length;
}
