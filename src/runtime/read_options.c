/* The options of reading, which jobs take too. */
#include "runtime/options.h"

#define MEMBER(name) AR_MEMBER(anyrank_read_options, name), .heading = AR_OF_FILES
#define TEXT(name) MEMBER(name), .agreement = AR_SAME_TEXT

const ar_options_type AR_READ_OPTIONS = {
    &(const anyrank_read_options)ANYRANK_READ_OPTIONS,
    (const ar_field[]){
        {MEMBER(precision), AR_OPTION("precision", AR_SWITCH, "f32|f64",
                                      "default: the input's own; f64 for text and generators")},
        {TEXT(rows), AR_OPTION("rows", AR_TEXT, "A:B[:STEP]",
                               "use these rows of the main input, as in Python")},
        {TEXT(columns), AR_OPTION("columns", AR_TEXT_LIST, "LIST",
                                  "use these columns: 1-4,7 (from 1) or header names")},
        {TEXT(exclude), AR_OPTION("exclude", AR_TEXT_LIST, "LIST", "leave these columns out")},
        {MEMBER(header),
         AR_OPTION("header", AR_SWITCH, "yes|no", "whether a table's first line holds names")},
        {TEXT(thousands), AR_OPTION("thousands", AR_TEXT, "MARK",
                                    "the mark that groups a table's digits, as in 1,200")},
        {MEMBER(channel),
         AR_OPTION("channel", AR_POSITIVE_WHOLE, "N", "one channel of a sound or a TIFF, from 1")},
        {MEMBER(keep_missing), .option = "convert --missing nan",
         .as_keyword = "anyrank.read with missing='nan'"},
        {TEXT(usual_dataset)},
        {MEMBER(names), .agreement = AR_MAY_DIFFER},
        {MEMBER(keep_integers)},
        {MEMBER(keep_sparse)},
        {MEMBER(vector)},
        {MEMBER(complex_pairs)},
        {MEMBER(memory_limit)},
        {MEMBER(keep_narrow)},
        {MEMBER(keep_text)},
        {MEMBER(line_numbers)},
        {MEMBER(ragged)},
        {MEMBER(skip_ids)},
        {MEMBER(header_if_in_doubt)},
        {0}}};

void anyrank_read_options_init(anyrank_read_options *options, size_t size) {
    ar_initialise(AR_READ_OPTIONS.defaults, options, size);
}
