/* What Debian's static libraries need in order to become part of the wheel's shared one. */
#include <stdio.h>

/* Their code can only reach variables of the same library, so the linker sends it to these. */
// NOLINTBEGIN(bugprone-reserved-identifier): the linker sets the names
FILE *__wrap_stdout, *__wrap_stderr;
extern FILE *__real_stdout, *__real_stderr;
// NOLINTEND(bugprone-reserved-identifier)

__attribute__((constructor)) static void copy_streams(void) {
    __wrap_stdout = __real_stdout, __wrap_stderr = __real_stderr;
}

/* This takes the place of libtiff's own, whose library is under the GPL. Such files are refused. */
int TIFFInitJBIG(void *tiff, int scheme) {
    (void)tiff, (void)scheme;
    return 0;
}
