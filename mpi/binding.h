/* The calls of one MPI library. Libraries differ in their binary interface, so the wheel carries a
 * binding for each family and loads one on demand. Every other build links its own. mpi/library.h
 * describes the members; here no group is AR_ALONE. */
#ifndef AR_MPI_BINDING_H
#define AR_MPI_BINDING_H

#include "mpi/library.h"

typedef struct {
    const char *(*version)(void);
    bool (*has_started)(void), (*has_ended)(void), (*claims_gpu_support)(void);
    void (*start)(bool threaded), (*end)(void), (*abort_job)(void);
    ar_group (*world)(void), (*copy_group)(ar_group), (*split_group)(ar_group, int colour),
        (*group_of_node)(ar_group);
    void (*free_group)(ar_group);
    int (*rank_in)(ar_group), (*size_of)(ar_group);
    __typeof__(ar_reduce_in) *reduce;
    __typeof__(ar_vote_in) *vote;
    __typeof__(ar_add_on_first) *add_on_first;
    __typeof__(ar_broadcast_in) *broadcast;
    __typeof__(ar_gather_in) *gather;
    __typeof__(ar_scan_in) *scan;
    __typeof__(ar_deliver_in) *deliver;
    __typeof__(ar_post) *post;
    __typeof__(ar_complete) *complete;
    __typeof__(ar_make_hints) *make_hints;
    __typeof__(ar_create_with_hints) *create_with_hints;
} ar_binding;

/* binding/calls.c */
extern const ar_binding ar_mpi_binding;

/* binding/linked.c or loaded.c. That of the library in this process, or NULL. With `why_not`, a
 * library is loaded if there is none, and a failure is explained. */
const ar_binding *ar_find_binding(const char **why_not);

#endif
