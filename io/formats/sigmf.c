/* SigMF: a radio recording's samples in NAME.sigmf-data, described by NAME.sigmf-meta. */
#include "io/core/selection.h"
#include "io/formats/binary.h"
#include "io/formats/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static bool claims(const ar_source *source) {
    return ar_has_suffix(source->path, ".sigmf-meta") || ar_has_suffix(source->path, ".sigmf-data");
}

static void set_ending(ar_source *source, const char *ending) {
    memcpy(source->path + strlen(source->path) - strlen(ending), ending, strlen(ending));
}

/* Leaves the source's path at the samples. */
static json_t *read_description(ar_source *source) {
    set_ending(source, "meta");
    json_t *meta =
        ar_open_file(source) ? ar_read_json(source, (ar_range){0, source->file_bytes}) : NULL;
    const char *named =
        json_string_value(json_object_get(json_object_get(meta, "global"), "core:dataset"));
    char *name = basename(source->path);
    if (named)
        snprintf(name, sizeof source->path - (name - source->path), "%s", named);
    else
        set_ending(source, "data");
    return meta;
}

/* Such as cf32_le, ri16_be or cu8. */
static bool parse_type(ar_stored *s, const char *text) {
    char *order = NULL;
    if (text && (*text == 'c' || *text == 'r') && text[1]) {
        const long bits = strtol(text + 2, &order, 10);
        s->code = bits % 8 ? AR_NO_CODE : ar_code_for(text[1], bits / 8);
    }
    if (!order || !s->code)
        return ar_refuse_source(s->source, "its core:datatype, '%s', is not one of SigMF's",
                                text ? text : "");
    s->parts = *text == 'c' ? 2 : 1;
    s->swapped = ar_is_swapped(strcmp(order, "_be") == 0);
    if (ar_code_is_integer(s->code)) ar_scale_samples(s);
    return true;
}

static bool find_first_sample(ar_source *source, const json_t *captures) {
    for (size_t i = 0; i < json_array_size(captures); i++) {
        const int64_t bytes =
            ar_json_count(json_object_get(json_array_get(captures, i), "core:header_bytes"));
        if (bytes > 0 && i > 0)
            return ar_refuse_source(
                source, "it has headers between its captures; save the samples without them");
        if (bytes > 0) source->stored.offset = bytes;
    }
    return true;
}

/* The frequency is that of the picked samples. As one signal, they may span no retuning, and no
 * place where samples were lost. `origin` is the number that the captures give the first sample. */
static bool read_tuning(ar_source *source, const json_t *captures, int64_t origin) {
    ar_row_picks picks;
    if (!ar_pick_rows(source, source->stored.shape[0], &picks)) return false;
    picks = ar_rising_picks(picks);
    double *tuned = &source->sampling.center_frequency;
    int64_t lost = 0;
    for (size_t i = 0; i < json_array_size(captures); i++) {
        const json_t *capture = json_array_get(captures, i),
                     *frequency = json_object_get(capture, "core:frequency");
        const int64_t stated = ar_json_count(json_object_get(capture, "core:sample_start")),
                      global = ar_json_count(json_object_get(capture, "core:global_index")),
                      start = stated >= origin ? stated - origin : stated;
        if (i > 0 && start > picks.first + (picks.count - 1) * picks.step) break;
        const bool within = i > 0 && start > picks.first;
        if (within && source->options.vector && frequency && json_number_value(frequency) != *tuned)
            return ar_refuse_source(
                source,
                "the radio was retuned from %.12g to %.12g Hz at sample %" PRId64
                "; pick one capture's samples with `rows`, as in :%" PRId64,
                *tuned, json_number_value(frequency), start, start);
        if (within && source->options.vector && global >= 0 && global - stated != lost)
            return ar_refuse_source(source,
                                    "samples were lost before sample %" PRId64
                                    "; pick one capture's samples with `rows`, as in :%" PRId64,
                                    start, start);
        if (frequency && !within) *tuned = json_number_value(frequency);
        if (global >= 0) lost = global - stated;
    }
    return true;
}

static bool describe(ar_source *source, const json_t *meta) {
    ar_stored *s = &source->stored;
    const json_t *global = json_object_get(meta, "global"),
                 *captures = json_object_get(meta, "captures");
    if (!parse_type(s, json_string_value(json_object_get(global, "core:datatype"))) ||
        !find_first_sample(source, captures) || !ar_open_file(source))
        return false;
    source->sampling.rate = json_number_value(json_object_get(global, "core:sample_rate"));
    s->shape[1] = ar_max(ar_json_count(json_object_get(global, "core:num_channels")), 1);
    s->axes = s->shape[1] > 1 ? 2 : 1;
    const int64_t end = source->file_bytes -
                        ar_max(ar_json_count(json_object_get(global, "core:trailing_bytes")), 0);
    const int64_t row = s->shape[1] * ar_item_bytes(s);
    if (end < s->offset || (end - s->offset) % row)
        return ar_refuse_source(source, "the file is truncated: it ends within a sample");
    s->shape[0] = (end - s->offset) / row;
    return read_tuning(source, captures,
                       ar_max(ar_json_count(json_object_get(global, "core:offset")), 0)) &&
           ar_store_plainly(s, end);
}

static bool open_recording(ar_source *source) {
    json_t *meta = read_description(source);
    const bool opened = meta && describe(source, meta);
    json_decref(meta);
    return opened;
}

static bool draws_on(ar_source *source, const char *path) {
    set_ending(source, "meta");
    if (ar_same_file(source->path, path)) return true;
    json_decref(read_description(source));
    return ar_same_file(source->path, path);
}

const ar_reader ar_sigmf_reader = {claims, open_recording, draws_on};
