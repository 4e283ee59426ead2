/* Files that users bring but anyrank does not read, and what to do with each. */
#include "io/source.h"

static const struct {
    const char *signature, *advice;
} FORMATS[] = {
    {"\xff\xfe", "this is UTF-16 text; save it as CSV in UTF-8"},
    {"\xfe\xff", "this is UTF-16 text; save it as CSV in UTF-8"},
    {"PK\x03\x04", "this is a zip archive, such as .xlsx or .npz; save the sheet as CSV, or the "
                   "array with numpy.save"},
    {"\xd0\xcf\x11\xe0", "this is an .xls workbook; save the sheet as CSV"},
    {"CDF\x01", "this is classic NetCDF; convert it with nccopy -k nc4"},
    {"CDF\x02", "this is classic NetCDF; convert it with nccopy -k nc4"},
    {"CDF\x05", "this is classic NetCDF; convert it with nccopy -k nc4"},
    {"MATLAB 5.0", "this is an older .mat file; in MATLAB, save it with -v7.3"},
    {"\x89HDF", "only text is read from .gz; unpack it first"},
    {"\x93NUMPY", "only text is read from .gz; unpack it first"},
};

static const char *advice_for(const char *head) {
    for (int i = 0; i < AR_COUNT(FORMATS); i++)
        if (strncmp(head, FORMATS[i].signature, strlen(FORMATS[i].signature)) == 0)
            return FORMATS[i].advice;
    return NULL;
}

bool ar_refuse_foreign(const ar_source *source, const char *head) {
    const char *advice = advice_for(head);
    return ar_refuse_source(source, "%s",
                            advice ? advice
                                   : "this is not text in UTF-8, nor a format that anyrank knows; "
                                     "give raw numbers a type, as in FILE:f32,cols=3");
}

static bool claims(const ar_source *source) {
    return !ar_head_starts(source, 0, "\x1f\x8b") &&
           memchr(source->head, 0, ar_min(source->file_bytes, AR_HEAD_BYTES));
}

static bool load(ar_source *source, anyrank_array *array) {
    (void)array;
    return ar_refuse_foreign(source, (const char *)source->head);
}

const ar_reader ar_foreign_reader = {claims, load};
