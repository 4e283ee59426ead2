#include "io/core/selection.h"

#include "io/core/words.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

static int64_t clamp_index(int64_t index, int64_t rows, bool backwards) {
    return ar_max(-backwards, ar_min(index < 0 ? index + rows : index, rows - backwards));
}

bool ar_pick_rows(const ar_source *source, int64_t rows, ar_row_picks *picks) {
    const char *text = source->options.rows ? source->options.rows : ":";
    int64_t values[3] = {0, 0, 1};
    bool given[3] = {false};
    int fields = 0;
    do {
        text += fields > 0;
        const bool negative = *text == '-';
        if ((given[fields] = *text && *text != ':'))
            text = ar_parse_count(text + negative, &values[fields]);
        if (negative) values[fields] = -values[fields];
    } while (++fields < 3 && text && *text == ':');
    if (!text || *text || fields < 2 || values[2] == 0)
        return ar_refuse_source(source,
                                "rows are picked as A:B or A:B:STEP, as in Python, not as '%s'",
                                source->options.rows);

    const bool backwards = values[2] < 0;
    const int64_t first = given[0]    ? clamp_index(values[0], rows, backwards)
                          : backwards ? rows - 1
                                      : 0;
    const int64_t end = given[1] ? clamp_index(values[1], rows, backwards) : backwards ? -1 : rows;
    const int64_t span = ar_max(backwards ? first - end : end - first, 0);
    *picks =
        (ar_row_picks){first, values[2], ar_ceil_div(span, backwards ? -values[2] : values[2])};
    return true;
}

ar_row_picks ar_rising_picks(ar_row_picks picks) {
    if (picks.step > 0) return picks;
    return (ar_row_picks){picks.first + ar_max(picks.count - 1, 0) * picks.step, -picks.step,
                          picks.count};
}

static int64_t picked_below(ar_row_picks rising, int64_t row) {
    return ar_min(ar_ceil_div(ar_max(row - rising.first, 0), rising.step), rising.count);
}

ar_row_picks ar_picks_within(ar_row_picks picks, ar_range rows, int64_t *before) {
    const ar_row_picks rising = ar_rising_picks(picks);
    const int64_t low = picked_below(rising, rows.begin), high = picked_below(rising, rows.end);
    *before = picks.step > 0 ? low : picks.count - high;
    return (ar_row_picks){picks.first + *before * picks.step - rows.begin, picks.step, high - low};
}

static bool refuse_name(const ar_source *source, const char *item, int length, int64_t columns,
                        char *const *names) {
    char list[1024] = "";
    for (int64_t c = 0; names && c < columns; c++)
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s'%s'", c ? ", " : "",
                 names[c]);
    return ar_refuse_source(
        source, "there is no column '%.*s'; columns are numbered from 1 to %" PRId64 "%s%s", length,
        item, columns, names ? " and named " : "", list);
}

/* One item of a list: a number, a range of numbers, or else a name. */
static bool find_columns(const ar_source *source, const char *item, int length, int64_t columns,
                         char *const *names, ar_range *found) {
    for (; length && isspace((unsigned char)*item); length--)
        item++;
    while (length && isspace((unsigned char)item[length - 1]))
        length--;
    const char *end = ar_parse_count(item, &found->begin);
    found->end = found->begin;
    if (end && *end == '-' && end + 1 == item + length) found->end = columns, end++;
    if (end && *end == '-') end = ar_parse_count(end + 1, &found->end);
    if (end == item + length && found->begin-- >= 1 && found->begin < found->end &&
        found->end <= columns)
        return true;

    int matches = 0;
    for (int64_t c = 0; names && c < columns; c++) {
        if ((int)strlen(names[c]) != length || strncmp(names[c], item, length) != 0) continue;
        *found = (ar_range){c, c + 1};
        matches++;
    }
    if (matches > 1)
        return ar_refuse_source(source, "%d columns are named '%.*s'; pick by number", matches,
                                length, item);
    return matches == 1 || refuse_name(source, item, length, columns, names);
}

/* Up to the next comma, unless a column's name goes on beyond it. */
static int length_of_item(const char *item, int64_t columns, char *const *names) {
    size_t length = strcspn(item, ",");
    for (int64_t c = 0; names && item[length] && c < columns; c++) {
        const size_t whole = strlen(names[c]);
        if (whole > length && strncmp(item, names[c], whole) == 0 &&
            (!item[whole] || item[whole] == ','))
            length = whole;
    }
    return (int)length;
}

static bool pick_listed(const ar_source *source, int64_t columns, char *const *names,
                        ar_column_picks *picks) {
    ar_device *device = &source->ctx->device;
    const anyrank_read_options *options = &source->options;
    *picks = (ar_column_picks){NULL, columns};
    if (!options->columns && !options->exclude) return true;
    bool *left_out = ar_zeroed(device, AR_HOST, columns, sizeof *left_out);
    *picks = (ar_column_picks){ar_allocate(device, AR_HOST, columns, sizeof(int64_t)), 0};
    if (!picks->columns) return false;

    const char *lists[] = {options->exclude, options->columns ? options->columns : "1-"};
    for (int including = 0; including < 2; including++) {
        for (const char *item = lists[including]; item;) {
            const int length = length_of_item(item, columns, names);
            ar_range found = {0, 0};
            const bool is_apart = !including && source->id_column &&
                                  (int)strlen(source->id_column) == length &&
                                  strncmp(item, source->id_column, length) == 0;
            if (!is_apart && !find_columns(source, item, length, columns, names, &found))
                return false;
            for (int64_t c = found.begin; c < found.end; left_out[c++] = true)
                if (including && !left_out[c]) picks->columns[picks->count++] = c;
            item = item[length] ? item + length + 1 : NULL;
        }
    }
    return picks->count > 0 || ar_refuse_source(source, "no column is left");
}

bool ar_asks_for_columns(const ar_source *source, char *const *names) {
    return source->options.columns || (source->options.names && names);
}

/* Columns that share a name are taken in their order. */
static bool pick_named(const ar_source *source, char *const *names, ar_column_picks *picks) {
    int64_t *columns = ar_allocate(&source->ctx->device, AR_HOST, picks->count, sizeof *columns),
            taken = 0;
    for (int64_t i = 0; columns && i < picks->count; i++)
        columns[i] = picks->columns ? picks->columns[i] : i;
    for (const char *const *wanted = source->options.names; columns && *wanted; wanted++, taken++) {
        int64_t at = taken;
        while (at < picks->count && strcmp(names[columns[at]], *wanted) != 0)
            at++;
        if (at == picks->count)
            return ar_refuse_source(
                source, "columns are matched by name, and it has no column '%s' in use", *wanted);
        const int64_t found = columns[at];
        memmove(columns + taken + 1, columns + taken, (at - taken) * sizeof *columns);
        columns[taken] = found;
    }
    *picks = (ar_column_picks){columns, taken};
    return columns != NULL;
}

bool ar_pick_columns(const ar_source *source, int64_t columns, char *const *names,
                     ar_column_picks *picks) {
    return pick_listed(source, columns, names, picks) &&
           (!source->options.names || !names || pick_named(source, names, picks));
}

void ar_note_columns(const ar_source *source, int64_t columns, char *const *names,
                     ar_column_picks picks) {
    enum { MOST_NAMED = 12 };
    const bool naming = names && picks.count <= MOST_NAMED;
    char list[1024] = "";
    for (int64_t i = 0; i < picks.count; i++) {
        const int64_t first = picks.columns ? picks.columns[i] : i;
        int64_t last = first;
        while (!naming && i + 1 < picks.count &&
               (!picks.columns || picks.columns[i + 1] == last + 1))
            i++, last++;
        char item[96];
        if (naming)
            snprintf(item, sizeof item, "%" PRId64 " (%.60s)", first + 1, names[first]);
        else
            snprintf(item, sizeof item, last > first ? "%" PRId64 "-%" PRId64 : "%" PRId64,
                     first + 1, last + 1);
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", *list ? ", " : "", item);
    }
    ar_notify(source->ctx, ANYRANK_NOTE, "%s: using column%s %s of %" PRId64, source->path,
              picks.count > 1 ? "s" : "", list, columns);
}

int64_t *ar_column_slots(const ar_source *source, int64_t columns, ar_column_picks picks) {
    int64_t *slots = ar_allocate(&source->ctx->device, AR_HOST, columns, sizeof *slots);
    if (slots) memset(slots, 0xff, columns * sizeof *slots);
    for (int64_t slot = 0; slots && slot < picks.count; slot++)
        slots[picks.columns ? picks.columns[slot] : slot] = slot;
    return slots;
}

char **ar_picked_names(const ar_source *source, char *const *names, ar_column_picks picks) {
    char **picked =
        names ? ar_allocate(&source->ctx->device, AR_HOST, picks.count, sizeof *picked) : NULL;
    for (int64_t i = 0; picked && i < picks.count; i++)
        picked[i] = names[picks.columns ? picks.columns[i] : i];
    return picked;
}

ar_view ar_whole_view(ar_stored *stored) {
    const int last = stored->axes - 1;
    ar_view view = {stored,
                    {.type = ar_natural_type(stored), .axes = stored->axes},
                    stored->reversed ? last : 0,
                    NULL,
                    stored->names};
    for (int axis = 0; axis <= last; axis++)
        view.array.shape[axis] = stored->shape[stored->reversed ? last - axis : axis];
    return view;
}

/* As in a text table, a field without numbers is left out unless it was asked for. */
static bool drop_other_fields(const ar_stored *stored, int64_t columns, ar_column_picks *picks) {
    const ar_source *source = stored->source;
    const ar_column_picks asked = *picks;
    *picks =
        (ar_column_picks){ar_allocate(&source->ctx->device, AR_HOST, columns, sizeof(int64_t)), 0};
    for (int64_t i = 0; picks->columns && i < asked.count; i++) {
        const int64_t column = asked.columns ? asked.columns[i] : i;
        if (!stored->not_numbers[column])
            picks->columns[picks->count++] = column;
        else if (ar_asks_for_columns(source, stored->names))
            return ar_refuse_source(source, "field '%s' does not hold numbers",
                                    stored->names ? stored->names[column] : "");
    }
    return picks->count > 0 || ar_refuse_source(source, "no field holds numbers");
}

bool ar_view_stored(ar_stored *stored, ar_view *view) {
    const ar_source *source = stored->source;
    *view = ar_whole_view(stored);
    anyrank_array *array = &view->array;
    const int64_t columns = ar_row_items(array);
    if (!ar_asks_for_columns(source, stored->names) && !source->options.exclude &&
        !stored->not_numbers) {
        if (!source->options.vector || source->one_of_many || array->axes != 2 ||
            array->shape[0] != 1)
            return true;
        *view = (ar_view){stored,
                          {.type = array->type, .axes = 1, .shape = {columns}},
                          !view->row_axis,
                          NULL,
                          NULL};
        return true;
    }
    if (array->axes > 2 || columns > 1 << 24)
        return ar_refuse_source(source,
                                "columns are picked from tables of up to 2^24 columns, not from %s",
                                ar_shape_text(array).text);
    ar_column_picks picks;
    if (!ar_pick_columns(source, columns, stored->names, &picks) ||
        (stored->not_numbers && !drop_other_fields(stored, columns, &picks)))
        return false;
    bool all = true;
    for (int64_t i = 0; picks.columns && i < picks.count; i++)
        all &= picks.columns[i] == i;
    if (all && picks.count == columns && !source->options.columns && !stored->not_numbers)
        return true;
    ar_note_columns(source, columns, stored->names, picks);
    if (array->axes < 2) return true;
    array->shape[1] = picks.count;
    view->names = ar_picked_names(source, stored->names, picks);
    return (view->slots = ar_column_slots(source, columns, picks)) != NULL;
}
