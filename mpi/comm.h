/* The ranks that work together, and the way their messages travel. */
#ifndef AR_MPI_COMM_H
#define AR_MPI_COMM_H

#include "base/array.h"
#include "mpi/library.h"

/* Events that strike each rank at its own moment, but on which all must act at the same one. A
 * loop's reductions spread them (mpi/collective.h). */
typedef struct {
    bool armed;
    double due_at;
    const volatile sig_atomic_t *interrupt; /* may be NULL */
    bool due, interrupted;                  /* as the ranks last agreed */
} ar_alarms;

enum { AR_MOST_EXPECTED = 256 };

/* Values that the next ballot compares between the ranks. */
typedef struct {
    uint64_t hashes[AR_MOST_EXPECTED];
    const char *names[AR_MOST_EXPECTED];
    uint32_t tests[AR_MOST_EXPECTED]; /* to which each belongs, of those that are owed */
    int count;
} ar_expected_equal;

typedef struct {
    ar_device *device;
    ar_group all;
    ar_group node;  /* the ranks that share this rank's host memory */
    ar_group peers; /* the ranks that share its back end's memory */
    int rank, ranks;
    struct ar_nccl *nccl; /* if not NULL, it moves all data that lies on the GPU */
    bool staged;          /* messages pass through pinned memory on their way to and from the GPU */
    void *staging;        /* pinned, AR_STAGING_BYTES long, where `staged` */
    ar_alarms alarms;
    ar_expected_equal expected;
    uint32_t owed_tests;          /* that this rank has passed since the last ballot */
    uint32_t deliveries;          /* so far */
    struct ar_joint *joints;      /* mpi/joint.h */
    void (*give_up)(ar_device *); /* reports this rank's error, and ends the job */
} ar_comm;

enum { AR_STAGING_BYTES = 8 << 20 };

#endif
