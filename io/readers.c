#include "io/readers.h"

#include "io/core/row_ids.h"

extern const ar_reader ar_hdf5_reader, ar_npz_reader, ar_safetensors_reader, ar_raw_reader,
    ar_npy_reader, ar_sigmf_reader, ar_vectors_reader, ar_tiff_reader, ar_audio_reader,
    ar_foreign_reader, ar_text_reader;

/* The first that claims a file reads it; the last claims all. */
static const ar_reader *const READERS[] = {
    &ar_hdf5_reader,  &ar_npz_reader,     &ar_safetensors_reader, &ar_raw_reader,
    &ar_npy_reader,   &ar_sigmf_reader,   &ar_vectors_reader,     &ar_tiff_reader,
    &ar_audio_reader, &ar_foreign_reader, &ar_text_reader};

static const ar_reader *reader_for(ar_source *source) {
    source->file = -1;
    if (ar_failed(&source->ctx->device) || !ar_open_file(source)) return NULL;
    const ar_reader *const *reader = READERS;
    while (!(*reader)->claims(source))
        reader++;
    return *reader;
}

bool ar_open_source(ar_source *source) {
    const ar_reader *reader = reader_for(source);
    source->stored = (ar_stored){.source = source, .parts = 1};
    if (reader && source->options.channel > 1 && reader != &ar_audio_reader &&
        reader != &ar_tiff_reader)
        return ar_refuse_source(source,
                                "only sound and TIFF have channels; pick a column with `columns`");
    return reader && reader->open(source) && ar_skip_stored_ids(&source->stored) &&
           !ar_failed(&source->ctx->device);
}

bool ar_source_draws_on(ar_source *source, const char *path) {
    if (ar_same_file(source->path, path)) return true;
    const ar_reader *reader = reader_for(source);
    const bool draws = reader && reader->draws_on && reader->draws_on(source, path);
    ar_close_source(source);
    return draws;
}
