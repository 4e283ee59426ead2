/* A report holds plain values, so that making one costs little. Its JSON is made on demand. */
#ifndef AR_JOB_REPORT_H
#define AR_JOB_REPORT_H

#include "runtime/context.h"
#include "runtime/fields.h"

enum { AR_MOST_RESULTS = 32 };

/* What a call cost the rank on which each figure is largest. */
typedef struct {
    int64_t messages, bytes_sent, collectives, peak_bytes;
} ar_traffic;

/* It owns what its pointers lead to, which all comes from malloc. */
typedef struct {
    anyrank_report open; /* what callers see */
    const struct ar_verb *verb;
    void *answer;
    bool owns_arrays; /* those of the answer that are on the host */
    char digest[17];
    char choices[AR_MOST_RESULTS][16]; /* their words, once they are asked for */

    anyrank_layout layout;
    anyrank_placement placement;
    char *input;
    int64_t file_count;
    char **columns, **warnings;
    int warning_count;
    int64_t decomposition[3]; /* all 0 if there is none */
    bool has_checkpoint;

    struct {
        double read, write, total; /* the last two are NaN until they are known */
        double *repeats;
        int64_t repeat_count;
    } seconds;
    anyrank_phase *phases;
    int phase_count;
    ar_traffic busiest;
} ar_report;

/* report.c. All are local. */
ar_report *ar_new_report(const struct ar_verb *);
void ar_set_work(ar_report *, const anyrank_array *problem, double work, const char *unit);
void ar_add_warning(ar_report *, const char *text);
void ar_set_columns(ar_report *, ar_device *, const char *const *names, int64_t count);
/* Moves the answer's arrays out of the context's memory. Those on a GPU stay unless it has a caller
 * that allocates. */
void ar_adopt_arrays(ar_report *, ar_device *);
bool ar_has_result(const ar_report *, const ar_result_field *);

/* report_json.c. Local. The brief one lacks long lists. Free the text. */
char *ar_report_json(const ar_report *, bool brief);

#endif
