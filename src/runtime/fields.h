/* The tables that describe options and results. The checks of the C calls, the jobs' options, the
 * command's help, the reports and Python's keywords all come from them. */
#ifndef AR_RUNTIME_FIELDS_H
#define AR_RUNTIME_FIELDS_H

#include "anyrank.h"
#include "base/array.h"
#include "base/texts.h"

typedef struct ar_field ar_field;

/* Stores a text's value in `options` and returns NULL, or returns what it should have been. */
typedef const char *ar_parser(const ar_field *, const char *text, void *options);

/* A sort of value. */
typedef struct {
    anyrank_kind kind;
    ar_parser *parse;
    /* Optional: refuses a value that a caller has put in the struct. */
    bool (*check)(ar_device *, const ar_field *, const void *options);
    char separator;
} ar_syntax;

/* What must be equal on all ranks. */
typedef enum {
    AR_SAME_VALUE,
    AR_SAME_TEXT,  /* the characters that it points to */
    AR_SAME_SHAPE, /* the type and shape of the array that it points to */
    AR_MAY_DIFFER
} ar_agreement;

/* The options that several verbs take. */
typedef enum { AR_OF_VERB, AR_OF_ITERATIONS, AR_OF_FILES, AR_OF_RUNS, AR_OF_MACHINE } ar_heading;

struct ar_field {
    const char *member; /* of the public struct, by which messages name it */
    int64_t offset, bytes;
    const ar_syntax *syntax;
    ar_agreement agreement;
    ar_heading heading; /* under which its option is listed */

    /* As an option of a job. Without `help` it is not listed, and without a parser it is only what
     * messages call the member. */
    const char *option, *form, *help;
    const char *as_keyword; /* for messages, where the option without its dashes will not do */
    int64_t partner;        /* the offset of a second member that the parser sets */
    char letter;
    bool is_main;       /* the verb's main input */
    bool is_whole;      /* every rank gives all rows of this input */
    bool of_each_solve; /* a planned job takes this input anew */
    bool sets_next;     /* its parser gives the next row's input a source too */
};

/* A table ends with a row of zeros. */
static inline bool ar_is_row(const ar_field *field) {
    return field->member || field->option;
}

static inline void *ar_member(const ar_field *field, const void *options) {
    return ar_offset(options, field->offset);
}

/* A row is a member, and then perhaps its option. A job's request begins with the public struct,
 * and AR_REQUEST stands for one of its further members. */
#define AR_MEMBER(type, name)                                                                      \
    .member = #name, .offset = offsetof(type, name), .bytes = sizeof((type *)0)->name
#define AR_REQUEST(type, name) .offset = offsetof(type, name)
#define AR_OPTION(name, sort, placeholder, text)                                                   \
    .option = (name), .syntax = &(sort), .form = (placeholder), .help = (text)
#define AR_INPUT(name, sort, placeholder, text)                                                    \
    .agreement = AR_SAME_SHAPE, AR_OPTION(name, sort, placeholder, text)

#define AR_MAIN_INPUT(name) AR_INPUT(name, AR_SOURCE, "FILE", NULL), .is_main = true

/* An input that a job has been given. Its member points to `array`, and else is NULL. */
typedef struct {
    anyrank_array array; /* once it has been read */
    const ar_field *field;
    const char **sources;
    int source_count;
    anyrank_array given; /* in their place */
    const char *const *column_names;
} ar_input;

static inline ar_input *ar_input_of(const anyrank_array *member) {
    return (ar_input *)member;
}

/* The first name of an input; NULL if it is absent or an array. */
static inline const char *ar_source_of(const anyrank_array *member) {
    return member && ar_input_of(member)->source_count ? *ar_input_of(member)->sources : NULL;
}

/* For the parser of an input, whose text is at first taken for its file: gives it another, or with
 * NULL none. */
void ar_set_source(const ar_field *, void *options, const char *source);

/* The comments give the members' types. */
extern const ar_syntax AR_FLAG;                                 /* bool */
extern const ar_syntax AR_TEXT, AR_TEXT_LIST, AR_PATH;          /* const char * */
extern const ar_syntax AR_WHOLE, AR_POSITIVE_WHOLE;             /* int64_t, from 0 and from 1 */
extern const ar_syntax AR_SEED;                                 /* uint64_t */
extern const ar_syntax AR_NUMBER, AR_NOT_NEGATIVE, AR_POSITIVE; /* double, and finite */
extern const ar_syntax AR_CHOICE;                               /* an enum, numbered as in `form` */
extern const ar_syntax AR_SWITCH; /* the same from 1, as 0 means that it is not given */
extern const ar_syntax AR_SOURCE; /* const anyrank_array *, which a job points at an ar_input */

/* For parsers. Reads up to `most` numbers joined by `separator`, and returns how many, or 0 if that
 * is not all. */
int ar_read_numbers(const char *text, char separator, double *numbers, int most);
bool ar_is_whole(double number, double least);
/* The number of a word among a|b|c, or -1; and the word with a number. */
int ar_find_choice(const char *choices, const char *word);
ar_text ar_choice_text(const char *choices, int number);

typedef struct {
    const void *defaults;
    const ar_field *fields;
} ar_options_type;

/* A short list, of which some items may be absent. */
typedef struct {
    double values[8];
    unsigned present; /* a bit for each */
} ar_numbers;

/* By kind, the member is a bool, an int64_t, a double, a const char *, an enum or an anyrank_array;
 * ar_numbers for a list or a mapping; and an array of doubles for records. */
typedef struct {
    const char *name; /* NULL ends a table */
    int64_t offset;
    anyrank_kind kind;
    const char *words; /* the choices or the keys */
    bool optional;     /* it is absent where it is NaN, 0 or empty */
    bool digested;     /* in the table's order */
    bool listed;       /* a dataset that the report has too, unless it is split over the ranks */
    bool hidden;       /* from jobs' callers */
} ar_result_field;

/* A job's answer begins with the public struct, and the offsets refer to it. */
typedef struct {
    size_t size; /* of the public struct */
    const ar_result_field *fields;
} ar_result_type;

static inline bool ar_holds_array(const ar_result_field *field) {
    return field->kind == ANYRANK_ARRAY || field->kind == ANYRANK_RECORDS;
}

#endif
