/* SigMF: a radio recording's samples in NAME.sigmf-data, described by NAME.sigmf-meta. */
#include "io/formats/binary.h"
#include "io/formats/json.h"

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

static bool read_captures(ar_source *source, const json_t *captures) {
    const json_t *first = json_array_get(captures, 0);
    source->center_frequency = json_number_value(json_object_get(first, "core:frequency"));
    source->stored.offset = ar_max(ar_json_count(json_object_get(first, "core:header_bytes")), 0);
    bool retuned = false;
    for (size_t i = 1; i < json_array_size(captures); i++) {
        const json_t *capture = json_array_get(captures, i),
                     *frequency = json_object_get(capture, "core:frequency");
        if (ar_json_count(json_object_get(capture, "core:header_bytes")) > 0)
            return ar_refuse_source(
                source, "it has headers between its captures; save the samples without them");
        retuned |= frequency && json_number_value(frequency) != source->center_frequency;
    }
    if (retuned)
        ar_warn_of_source(source, "its captures have different frequencies, and the first is used; "
                                  "`rows` picks one capture's samples");
    return true;
}

static bool describe(ar_source *source, const json_t *meta) {
    ar_stored *s = &source->stored;
    const json_t *global = json_object_get(meta, "global");
    if (!parse_type(s, json_string_value(json_object_get(global, "core:datatype"))) ||
        !read_captures(source, json_object_get(meta, "captures")) || !ar_open_file(source))
        return false;
    source->sample_rate = json_number_value(json_object_get(global, "core:sample_rate"));
    s->shape[1] = ar_max(ar_json_count(json_object_get(global, "core:num_channels")), 1);
    s->axes = s->shape[1] > 1 ? 2 : 1;
    const int64_t end = source->file_bytes -
                        ar_max(ar_json_count(json_object_get(global, "core:trailing_bytes")), 0);
    const int64_t row = s->shape[1] * ar_item_bytes(s);
    if (end < s->offset || (end - s->offset) % row)
        return ar_refuse_source(source, "the file is truncated: it ends within a sample");
    s->shape[0] = (end - s->offset) / row;
    return ar_store_plainly(s, end);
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
