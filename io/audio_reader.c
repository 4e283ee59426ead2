/* WAV, FLAC and the other formats of libsndfile, scaled to [-1, 1). */
#include "io/stored.h"
#include "mpi/collective.h"

#include <errno.h>
#include <inttypes.h>

static bool claims(const ar_source *source) {
    static const char *const signatures[] = {"RIFF", "RIFX", "RF64", "riff",
                                             "fLaC", "OggS", "caff"};
    for (int i = 0; i < AR_COUNT(signatures); i++)
        if (ar_head_starts(source, 0, signatures[i]) && memchr(source->head, 0, 48)) return true;
    return ar_head_starts(source, 0, "FORM") && ar_head_starts(source, 8, "AIF");
}

#ifdef AR_HAVE_SNDFILE
#include <sndfile.h>

enum { BUFFERED = 8192 };

typedef struct {
    ar_source *source;
    SNDFILE *file;
    SF_INFO info;
    int64_t channel;
} reader;

/* libsndfile reads on past a header that the disk failed to give. */
static void notice_failed_read(const reader *r) {
    if (errno == EIO)
        ar_fail(&r->source->ctx->device, "%s: cannot read: %s", r->source->path, strerror(errno));
}

static void fetch(void *data, const ar_box *box, anyrank_type type, void *out) {
    const reader *r = data;
    double samples[BUFFERED];
    bool whole = sf_seek(r->file, box->start[0], SEEK_SET) == box->start[0];
    for (int64_t done = 0, count; whole && done < box->items; done += count) {
        count = ar_min(BUFFERED / r->info.channels, box->items - done);
        whole = sf_readf_double(r->file, samples, count) == count;
        for (int64_t i = 0; whole && i < count; i++)
            ar_set(out, type, done + i, samples[i * r->info.channels + r->channel]);
    }
    notice_failed_read(r);
    if (!whole) ar_refuse_source(r->source, "the sound is truncated or damaged");
}

/* libsndfile quietly shortens a WAV file that has lost its end. A recorder that could not know the
 * length writes 0 or the largest there is. */
static bool is_truncated(const ar_source *source) {
    const unsigned char *size = source->head + 4;
    const int64_t claimed = size[0] | size[1] << 8 | size[2] << 16 | (int64_t)size[3] << 24;
    return ar_head_starts(source, 0, "RIFF") && claimed < 0x7fff0000 &&
           claimed > source->file_bytes;
}

static bool load(ar_source *source, anyrank_array *array) {
    reader r = {.source = source, .channel = ar_max(source->options.channel, 1) - 1};
    errno = 0;
    r.file = sf_open(source->path, SFM_READ, &r.info);
    notice_failed_read(&r);
    if (!r.file)
        ar_refuse_source(source, "cannot read it as sound: %s", sf_strerror(NULL));
    else if (is_truncated(source))
        ar_refuse_source(source,
                         "the sound is truncated: the file is shorter than its header says");
    else if (r.channel >= r.info.channels)
        ar_refuse_source(source, "there is no channel %" PRId64 "; it has %d", r.channel + 1,
                         r.info.channels);
    else if (r.info.channels > 1)
        ar_notify(source->ctx, ANYRANK_NOTE, "%s: using channel %" PRId64 " of %d", source->path,
                  r.channel + 1, r.info.channels);

    const anyrank_type natural =
        (r.info.format & SF_FORMAT_SUBMASK) == SF_FORMAT_FLOAT ? ANYRANK_F32 : ANYRANK_F64;
    const ar_stored stored = {.array = {.type = natural, .axes = 1, .shape = {r.info.frames}},
                              .fetch = fetch,
                              .reader = &r};
    ar_row_picks rows;
    if (ar_pick_rows(source, r.info.frames, &rows))
        source->sample_rate = r.info.samplerate / (double)ar_max(rows.step, -rows.step);
    const bool loaded = ar_agree(&source->ctx->comm) && ar_load_stored(source, &stored, array);
    if (r.file) sf_close(r.file);
    return loaded;
}
#else
static bool load(ar_source *source, anyrank_array *array) {
    (void)array;
    return ar_refuse_source(source,
                            "this build cannot read sound; install libsndfile and build again");
}
#endif

const ar_reader ar_audio_reader = {claims, load};
