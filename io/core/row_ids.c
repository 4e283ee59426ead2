#include "io/core/row_ids.h"

#include "io/core/tiles.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

/* As in id, user_id, "Customer ID" and userId, but not in acid or ACID. */
static bool is_called_an_id(const char *name) {
    const size_t length = strlen(name);
    if (!ar_has_suffix(name, "id")) return false;
    const unsigned char before = length > 2 ? name[length - 3] : ' ';
    return !isalpha(before) || (islower(before) && name[length - 2] == 'I');
}

static bool is_called_a_counter(const char *name) {
    static const char *const words[] = {"#",   "n",   "no",     "no.",    "nr",   "nr.",
                                        "num", "idx", "index",  "number", "row",  "rownames",
                                        "obs", "key", "record", "sample", "case", "serial"};
    for (int i = 0; i < AR_COUNT(words); i++)
        if (strcasecmp(name, words[i]) == 0) return true;
    return false;
}

bool ar_may_hold_ids(const ar_source *source, char *const *names, int64_t column) {
    return source->options.skip_ids && names && !ar_asks_for_columns(source, names) &&
           (is_called_an_id(names[column]) || is_called_a_counter(names[column]));
}

/* Ids are whole and distinct. A name that could also be a quantity's needs them to count up. */
bool ar_holds_ids(const char *name, const double *values, int64_t count) {
    enum { FEWEST_COUNTED = 5 };
    bool distinct = true, counting = count >= FEWEST_COUNTED;
    for (int64_t i = 0; i < count; i++) {
        distinct &= values[i] == floor(values[i]);
        for (int64_t j = 0; j < i; j++)
            distinct &= values[i] != values[j] || fabs(values[i]) >= 0x1p53;
        counting &= values[i] == values[0] + (double)i;
    }
    return distinct && (is_called_an_id(name) || counting);
}

void ar_note_ids(const ar_source *source, char *const *names, int64_t column) {
    ar_notify(source->ctx, ANYRANK_NOTE,
              "%s: skipping column %" PRId64
              " (%.40s), which numbers the rows; `columns` can pick it",
              source->path, column + 1, names[column]);
}

/* A stream cannot be read twice, so there the name must do. */
static bool has_stored_ids(ar_stored *stored, int64_t column) {
    if (stored->sequential) return is_called_an_id(stored->names[column]);
    ar_view view = ar_whole_view(stored);
    const int64_t count = ar_min(view.array.shape[0], AR_ID_SAMPLE);
    const ar_checksum found = stored->found;
    view.slots =
        ar_column_slots(stored->source, view.array.shape[1], (ar_column_picks){&column, 1});
    view.array.shape[1] = 1;
    const double *values = ar_read_to_host(view, (ar_range){0, count}, ANYRANK_F64);
    stored->found = found;
    return values && ar_holds_ids(stored->names[column], values, count);
}

bool ar_skip_stored_ids(ar_stored *stored) {
    ar_device *device = &stored->source->ctx->device;
    const int64_t columns = stored->names ? ar_whole_view(stored).array.shape[1] : 0;
    ar_column_picks picks = {0};
    if (!stored->source->options.skip_ids || columns < 2) return true;
    ar_pick_columns(stored->source, columns, stored->names, &picks);
    for (int64_t i = 0; i < picks.count && !ar_failed(device); i++) {
        const int64_t c = picks.columns ? picks.columns[i] : i;
        if (!ar_may_hold_ids(stored->source, stored->names, c) ||
            (stored->not_numbers && stored->not_numbers[c]) || !has_stored_ids(stored, c))
            continue;
        if (!stored->not_numbers)
            stored->not_numbers = ar_zeroed(device, AR_HOST, columns, sizeof(bool));
        if (stored->not_numbers) stored->not_numbers[c] = true;
        ar_note_ids(stored->source, stored->names, c);
    }
    return !ar_failed(device);
}
