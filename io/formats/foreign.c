/* Files that users bring but anyrank does not read, and what to do with each. */
#include "io/formats/foreign.h"

#include "io/core/gzip.h"

#include <regex.h>
#include <stdio.h>

#define IMPORT "convert it with anyrank-import FILE -o FILE.h5"
#define SAVE "save its array with numpy.save"
#define UNPACK "; unpack it first"
#define TO_WAV "; convert it, as with ffmpeg -i FILE out.wav"
#define FROM_PETSC "open it with petsc4py or PetscBinaryIO, and save it with "
#define AT(offset, signature) offset, sizeof(signature) - 1, signature

static const struct {
    int offset, length;
    const char *signature, *advice;
} FORMATS[] = {
    {AT(0, "\xff\xfe"), "UTF-16 text; save it as CSV in UTF-8"},
    {AT(0, "\xfe\xff"), "UTF-16 text; save it as CSV in UTF-8"},
    {AT(30, "[Content_Types]"), "an .xlsx workbook; save the sheet as CSV, or " IMPORT},
    {AT(30, "mimetype"), "an OpenDocument file; save the sheet as CSV"},
    {AT(0, "PK\x03\x04"),
     "a zip archive without .npy files; unpack it, or if it is an .xlsx workbook, save the sheet "
     "as CSV or " IMPORT "; save a PyTorch tensor with safetensors"},
    {AT(0, "PK\x05\x06"), "an empty zip archive"},
    {AT(0, "\xd0\xcf\x11\xe0"), "an .xls workbook; save the sheet as CSV"},
    {AT(0, "CDF\x01"), "classic NetCDF; " IMPORT ", or with nccopy -k nc4"},
    {AT(0, "CDF\x02"), "classic NetCDF; " IMPORT ", or with nccopy -k nc4"},
    {AT(0, "CDF\x05"), "classic NetCDF (CDF-5); convert it with nccopy -k nc4"},
    {AT(0, "MATLAB 5.0"),
     "a .mat file from before version 7.3; in MATLAB, save it with -v7.3, or " IMPORT},
    {AT(0, "MATLAB 7.3"), "a truncated .mat file"},
    {AT(0, "PAR1"), "Parquet; " IMPORT},
    {AT(0, "ARROW1"), "an Arrow or Feather file; " IMPORT},
    {AT(0, "\x89PNG"), "a PNG image; " IMPORT},
    {AT(0, "\xff\xd8\xff"), "a JPEG image; " IMPORT},
    {AT(0, "GIF8"), "a GIF image; " IMPORT},
    {AT(8, "WEBP"), "a WebP image; " IMPORT},
    {AT(0, "\x0e\x03\x13\x01"), "HDF4; convert it with h4toh5"},
    {AT(0, "GRIB"), "GRIB; convert it with grib_to_netcdf -k 3"},
    {AT(0, "SIMPLE  ="), "FITS; open it with astropy, and " SAVE},
    {AT(128, "DICM"), "DICOM; open it with pydicom, and " SAVE},
    {AT(344, "n+1\0"), "NIfTI; " IMPORT},
    {AT(208, "MAP "), "an MRC map; open it with mrcfile, and " SAVE},
    {AT(0, "NRRD000"), "NRRD; " IMPORT},
    {AT(0, "ObjectType = Image"), "a MetaImage; " IMPORT},
    {AT(0, "# vtk DataFile"), "a VTK file; if it holds an image, " IMPORT},
    {AT(0, "\0\x12\x7b\x50"), "a PETSc binary matrix; " FROM_PETSC "scipy.sparse.save_npz"},
    {AT(0, "\0\x12\x7b\x4e"), "a PETSc binary vector; " FROM_PETSC "numpy.save"},
    {AT(0, "\0\0\0\0\0\x12\x7b\x50"), "a PETSc binary matrix; " FROM_PETSC "scipy.sparse.save_npz"},
    {AT(0, "\0\0\0\0\0\x12\x7b\x4e"), "a PETSc binary vector; " FROM_PETSC "numpy.save"},
    {AT(0, "SQLite format"), "an SQLite database; export the table as CSV"},
    {AT(0, "\x80\x02"), "a Python pickle; " SAVE},
    {AT(0, "\x80\x03"), "a Python pickle; " SAVE},
    {AT(0, "\x80\x04\x95"), "a Python pickle; " SAVE},
    {AT(0, "\x80\x05\x95"), "a Python pickle; " SAVE},
    {AT(0, "RDX"), "an R workspace; save the table with write.csv"},
    {AT(0, "X\n\0\0"), "an R object; save the table with write.csv"},
    {AT(0, "SR\0"), "an IDL save file; open it with scipy.io.readsav, and " SAVE},
    {AT(0, "ORC"), "an ORC table; open it with pyarrow, and save it as CSV"},
    {AT(0, "]\0\0"), "compressed with LZMA" UNPACK},
    {AT(0, "$FL"), "an SPSS file; export the table as CSV"},
    {AT(0, "<stata_dta>"), "a Stata file; export the table as CSV"},
    {AT(0, "ID3"), "MP3 or other sound behind an ID3 tag" TO_WAV},
    {AT(0, "\xff\xfb"), "MP3" TO_WAV},
    {AT(0, ".snd"), "Sun's AU sound" TO_WAV},
    {AT(4, "ftyp"), "MP4 sound or video" TO_WAV},
    {AT(8, "AVI "), "AVI video" TO_WAV},
    {AT(4, "1AY&SY"), "compressed with bzip2" UNPACK},
    {AT(0, "\xfd\x37zXZ"), "compressed with xz" UNPACK},
    {AT(0, "\x28\xb5\x2f\xfd"), "compressed with zstd" UNPACK},
    {AT(0, "\x04\x22\x4d\x18"), "compressed with lz4" UNPACK},
    {AT(0, "7z\xbc\xaf"), "a 7z archive" UNPACK},
    {AT(257, "ustar"), "a tar archive" UNPACK},
    {AT(0, "\x89HDF"), "HDF5 within a .gz" UNPACK},
    {AT(0, "\x93NUMPY"), ".npy within a .gz" UNPACK},
    {AT(0, "%PDF"), "a PDF document; export its table as CSV"},
    {AT(0, "version https://git-lfs"),
     "a pointer of Git LFS, not the data; fetch it with git lfs pull"},
    {AT(0, "<!DOCTYPE html"), "a web page, as a failed download leaves it; download the raw file"},
};

/* Text that has no signature at a fixed place. */
static const struct {
    const char *pattern, *advice;
} TEXTS[] = {{"^(<\\?xml[^>]*>)?[[:space:]]*<VTKFile", "a VTK XML file; if it is a .vti, " IMPORT},
             {"^([[:alnum:]]+ *=[^\n]*\n)*NDims *=",
              "a MetaImage (.mhd or .mha); open it with SimpleITK, and " SAVE},
             {"^[^\n]*\n( +[0-9]+){4,5} *\r?\n[RCPIrcpi][SUHZRsuhzr][AEae]( +[0-9]+){3,4} *\r?\n",
              "a Harwell-Boeing or Rutherford-Boeing matrix; take its Matrix Market version, or "
              "open it with "
              "scipy.io.hb_read and save it with scipy.sparse.save_npz"}};

static const char *advice_for_text(const char *head, int64_t bytes) {
    char start[AR_HEAD_BYTES];
    snprintf(start, sizeof start, "%.*s", (int)ar_min(bytes, sizeof start), head);
    const char *advice = NULL;
    for (int i = 0; i < AR_COUNT(TEXTS) && !advice; i++) {
        regex_t pattern;
        if (regcomp(&pattern, TEXTS[i].pattern, REG_EXTENDED | REG_NOSUB) != 0) continue;
        if (regexec(&pattern, start, 0, NULL, 0) == 0) advice = TEXTS[i].advice;
        regfree(&pattern);
    }
    return advice;
}

/* Each has attributes, settings or Fortran's formats, so most tables are spared the patterns. */
bool ar_is_foreign_text(const char *head, int64_t bytes) {
    const int64_t length = ar_min(bytes, AR_HEAD_BYTES);
    return (memchr(head, '=', length) || memchr(head, '(', length)) && advice_for_text(head, bytes);
}

static const char *advice_for(const char *head, int64_t bytes, bool may_be_text) {
    for (int i = 0; i < AR_COUNT(FORMATS); i++)
        if (FORMATS[i].offset + FORMATS[i].length <= bytes &&
            (!may_be_text ||
             (FORMATS[i].offset == 0 && (FORMATS[i].length >= 6 || (head[0] | head[1]) & 0x80))) &&
            memcmp(head + FORMATS[i].offset, FORMATS[i].signature, FORMATS[i].length) == 0)
            return FORMATS[i].advice;
    return NULL;
}

bool ar_refuse_foreign(const ar_source *source, const char *head, int64_t bytes) {
    const char *advice = advice_for(head, bytes, false);
    if (!advice) advice = advice_for_text(head, bytes);
    if (!advice && ar_has_suffix(source->path, ".mat"))
        advice = "a .mat file of version 4, or a damaged one; " IMPORT;
    return ar_refuse_source(
        source, "this is %s",
        advice ? advice
               : "not text in UTF-8, nor a format that anyrank knows; "
                 "give raw numbers a type, as in FILE:f32,cols=3, or FILE:cu8 for radio samples");
}

/* A table's header may well start with a short signature such as ID3, so without a zero byte only
 * the long ones and those that are not letters count. */
static bool claims(const ar_source *source) {
    const int64_t bytes = ar_min(source->file_bytes, AR_HEAD_BYTES);
    const char *head = (const char *)source->head;
    return !ar_is_gzip(source) && (memchr(head, 0, bytes) || advice_for(head, bytes, true));
}

static bool refuse(ar_source *source) {
    return ar_refuse_foreign(source, (const char *)source->head, AR_HEAD_BYTES);
}

const ar_reader ar_foreign_reader = {claims, refuse, NULL};
