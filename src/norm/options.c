#include "norm/options.h"

#include "runtime/strides.h"

#define MEMBER(name) AR_MEMBER(anyrank_norm_options, name)

const ar_options_type AR_NORM_OPTIONS = {
    &(const anyrank_norm_options)ANYRANK_NORM_OPTIONS,
    (const ar_field[]){
        {AR_REQUEST(ar_norm_request, matrix), AR_MAIN_INPUT("matrix")},
        {MEMBER(minus),
         AR_INPUT("minus", AR_SOURCE, "FILE", "measure MATRIX less this, also relative to this")},
        {MEMBER(spectral), AR_OPTION("spectral", AR_FLAG, NULL,
                                     "also give the 2-norm, which is the largest singular value")},
        {MEMBER(tolerance),
         AR_OPTION("rtol", AR_POSITIVE, "T", "its relative error (default 1e-6)")},
        {MEMBER(strides), AR_OPTION("strides", AR_STRIDES, NULL, NULL), .agreement = AR_MAY_DIFFER},
        {0}}};

#define AT(member, sort) .offset = offsetof(ar_norm_answer, member), .kind = ANYRANK_##sort

const ar_result_type AR_NORM_RESULTS = {
    sizeof(anyrank_norm_result),
    (const ar_result_field[]){
        {"inf", AT(result.norms.inf, NUMBER)},
        {"one", AT(result.norms.one, NUMBER)},
        {"fro", AT(result.norms.fro, NUMBER)},
        {"max", AT(result.norms.max, NUMBER)},
        {"two", AT(result.two, NUMBER), .optional = true},
        {"relative", AT(relative, MAPPING), "inf|one|fro|max|two", .optional = true},
        {"norms", AT(norms, ARRAY), .digested = true},
        {0}}};
