#include "mpi/binding.h"

const ar_binding *ar_find_binding(const char **why_not) {
    (void)why_not;
    return &ar_mpi_binding;
}
