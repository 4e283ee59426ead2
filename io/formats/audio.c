/* WAV, FLAC and the other formats of libsndfile, scaled to [-1, 1). */
#include "io/core/source.h"

#include <inttypes.h>
#include <stdio.h>

static bool claims(const ar_source *source) {
    static const char *const signatures[] = {"RIFF", "RIFX", "RF64", "riff",
                                             "fLaC", "OggS", "caff"};
    if (ar_head_starts(source, 8, "WEBP") || ar_head_starts(source, 8, "AVI ")) return false;
    for (int i = 0; i < AR_COUNT(signatures); i++)
        if (ar_head_starts(source, 0, signatures[i]) && memchr(source->head, 0, 48)) return true;
    return ar_head_starts(source, 0, "FORM") && ar_head_starts(source, 8, "AIF");
}

#ifdef AR_HAVE_SNDFILE
#include <sndfile.h>

enum { BUFFERED = 8192, MOST_CHUNKS = 1000 };

typedef struct {
    ar_source *source;
    SNDFILE *file;
    SF_INFO info;
    int64_t channel, position;
    int64_t unset_size; /* the place of a size that was never filled in, or 0 */
} reader;

/* How a container lists its chunks. */
typedef struct {
    const char *signature, *samples;
    int first, name_bytes, size_bytes, alignment;
    bool big_endian, size_counts_header;
} container;

static const container CONTAINERS[] = {
    {"RIFF", "data", 12, 4, 4, 2, false, false}, {"RIFX", "data", 12, 4, 4, 2, true, false},
    {"RF64", "data", 12, 4, 4, 2, false, false}, {"riff", "data", 40, 16, 8, 8, false, true},
    {"FORM", "SSND", 12, 4, 4, 2, true, false},  {"caff", "data", 8, 4, 8, 1, true, false}};

/* libsndfile quietly shortens a sound that has lost its end. A recorder that could not know the
 * length writes 0 or the largest there is. */
static bool check_samples(reader *r, const container *c, int64_t start, uint64_t size) {
    const ar_source *source = r->source;
    const uint64_t held = source->file_bytes - start;
    const bool wide = ar_head_starts(source, 0, "RF64") && size == UINT32_MAX;
    if (wide) size = ar_number_at(source->head + 28, 8, false);
    if (c->size_bytes == 8 || wide ? size >= INT64_MAX / 2 : size >= 0x7f000000 && size > held)
        return true;
    if (size > held)
        return ar_refuse_source(source,
                                "the sound is truncated: the file is shorter than its header says");
    const bool is_wav = ar_head_starts(source, 0, "RIF");
    const int64_t unlisted =
        source->file_bytes - 8 - (int64_t)ar_number_at(source->head + 4, 4, c->big_endian);
    if (is_wav && size == 0 && held > 0) {
        r->unset_size = start - 4;
        ar_warn_of_source(source, "its header gives no length, as when a recorder is stopped; "
                                  "using the samples that are there");
    } else if (is_wav && unlisted > 1 << 16 && held - size > 1 << 16 &&
               !ar_takes_all_rows(source)) {
        char tag[3];
        if (ar_read_bytes(source, tag, source->file_bytes - unlisted, sizeof tag) &&
            memcmp(tag, "ID3", sizeof tag) != 0)
            return ar_refuse_source(
                source,
                "%s follow the length that its header gives; if they are samples, read it "
                "as raw numbers, as in FILE:i16,offset=%" PRId64 ", and if not, give `rows` :",
                ar_bytes_text((double)(held - size)).text, start);
    }
    return true;
}

static bool check_length(reader *r) {
    const container *c = CONTAINERS;
    while (c < CONTAINERS + AR_COUNT(CONTAINERS) && !ar_head_starts(r->source, 0, c->signature))
        c++;
    if (c == CONTAINERS + AR_COUNT(CONTAINERS)) return true;
    const int header = c->name_bytes + c->size_bytes;
    unsigned char chunk[24];
    for (int64_t at = c->first, count = 0;
         count < MOST_CHUNKS && at + header <= r->source->file_bytes; count++) {
        if (!ar_read_bytes(r->source, chunk, at, header)) return false;
        const uint64_t size = ar_number_at(chunk + c->name_bytes, c->size_bytes, c->big_endian) -
                              (c->size_counts_header ? header : 0);
        if (memcmp(chunk, c->samples, 4) == 0) return check_samples(r, c, at + header, size);
        if (size > (uint64_t)r->source->file_bytes) break;
        at += header + ar_ceil_div((int64_t)size, c->alignment) * c->alignment;
    }
    return true;
}

static sf_count_t file_length(void *data) {
    return ((reader *)data)->source->file_bytes;
}

static sf_count_t tell(void *data) {
    return ((reader *)data)->position;
}

static sf_count_t seek(sf_count_t offset, int whence, void *data) {
    const sf_count_t origin = whence == SEEK_SET   ? 0
                              : whence == SEEK_CUR ? tell(data)
                                                   : file_length(data);
    sf_count_t position;
    if (__builtin_add_overflow(origin, offset, &position) || position < 0) return -1;
    return ((reader *)data)->position = position;
}

/* A size that was never filled in is shown as the largest, which libsndfile cuts to the file. */
static sf_count_t read_bytes(void *out, sf_count_t count, void *data) {
    reader *r = data;
    count = ar_max(ar_min(count, r->source->file_bytes - r->position), 0);
    if (!ar_read_bytes(r->source, out, r->position, count)) return 0;
    const int64_t sizes[] = {4, r->unset_size};
    for (int i = 0; r->unset_size && i < AR_COUNT(sizes); i++)
        for (int64_t at = ar_max(sizes[i], r->position);
             at < ar_min(sizes[i] + 4, r->position + count); at++)
            ((unsigned char *)out)[at - r->position] = 0xff;
    r->position += count;
    return count;
}

static void fetch(ar_stored *s, const ar_stored_box *box, void *out) {
    const reader *r = s->state;
    double samples[BUFFERED];
    bool whole = sf_seek(r->file, 0, SEEK_CUR) == box->start[0] ||
                 sf_seek(r->file, box->start[0], SEEK_SET) == box->start[0];
    const int64_t first = s->axes > 1 ? box->start[1] : r->channel,
                  width = s->axes > 1 ? box->count[1] : 1;
    for (int64_t done = 0, count; whole && done < box->count[0]; done += count) {
        count = ar_min(BUFFERED / r->info.channels, box->count[0] - done);
        whole = sf_readf_double(r->file, samples, count) == count;
        for (int64_t i = 0; whole && i < count * width; i++)
            ar_set(out, ar_natural_type(s), done * width + i,
                   samples[i / width * r->info.channels + first + i % width]);
    }
    if (!whole) ar_refuse_source(r->source, "the sound is truncated or damaged");
}

static void close_sound(ar_source *source) {
    sf_close(((reader *)source->state)->file);
}

static bool open_sound(ar_source *source) {
    static SF_VIRTUAL_IO access = {file_length, seek, read_bytes, NULL, tell};
    reader *r = source->state = ar_allocate(&source->ctx->device, AR_HOST, 1, sizeof *r);
    if (!r) return false;
    *r = (reader){.source = source, .channel = ar_max(source->options.channel, 1) - 1};
    if (!check_length(r)) return false;
    if (!(r->file = sf_open_virtual(&access, SFM_READ, &r->info, r)))
        return ar_refuse_source(source,
                                "cannot read it as sound: %s If its codec is the cause, convert "
                                "it, as with ffmpeg -i FILE out.wav",
                                sf_strerror(NULL));
    source->close = close_sound;
    if (r->info.frames > INT64_MAX / 2)
        return ar_refuse_source(source,
                                "this %s stream does not state its length, as when it was written "
                                "to a pipe or is truncated; encode it "
                                "again, as with ffmpeg -i FILE out.wav",
                                ar_head_starts(source, 0, "fLaC") ? "FLAC" : "sound");
    if (r->channel >= r->info.channels)
        return ar_refuse_source(source, "there is no channel %" PRId64 "; it has %d",
                                r->channel + 1, r->info.channels);
    const bool as_table =
        (source->options.columns || source->options.all_channels || !source->options.vector) &&
        !source->options.channel;
    if (r->info.channels > 1 && !as_table)
        ar_notify(source->ctx, ANYRANK_NOTE, "%s: using channel %" PRId64 " of %d", source->path,
                  r->channel + 1, r->info.channels);
    source->sampling.rate = r->info.samplerate;
    source->stored = (ar_stored){
        source,
        as_table && r->info.channels > 1 ? 2 : 1,
        {r->info.frames, as_table && r->info.channels > 1 ? r->info.channels : 0},
        .code = (r->info.format & SF_FORMAT_SUBMASK) == SF_FORMAT_FLOAT ? AR_F32 : AR_F64,
        .parts = 1,
        .fetch = fetch,
        .sequential = true,
        .state = r};
    return true;
}
#else
static bool open_sound(ar_source *source) {
    return ar_refuse_source(source,
                            "this build cannot read sound; install libsndfile and build again");
}
#endif

const ar_reader ar_audio_reader = {claims, open_sound, NULL};
