/* All that anyrank asks of the MPI library, in types of its own.
 *
 * For the group AR_ALONE no function here calls MPI, so a process that works alone need not start
 * it. Functions that take a group are collective over it, unless they say otherwise. */
#ifndef AR_MPI_LIBRARY_H
#define AR_MPI_LIBRARY_H

#include "anyrank.h"

/* A communicator's Fortran handle, which is a number in every MPI. */
typedef int64_t ar_group;
#define AR_ALONE ANYRANK_ALONE

typedef enum { AR_INTS, AR_WORDS, AR_UNSIGNED_WORDS, AR_DOUBLES, AR_LONG_DOUBLES } ar_datatype;
typedef enum { AR_PLUS, AR_LEAST, AR_MOST, AR_OR, AR_XOR } ar_operation;

/* A message that is under way. */
typedef struct {
    int64_t handle;
} ar_request;

/* Three more maxima follow the caller's, for the ranks' status. The sums hold three exact ones. */
enum { AR_BALLOT_MAXIMA = 13, AR_BALLOT_SUMS = 256 };

typedef struct {
    int64_t maxima[AR_BALLOT_MAXIMA + 3];
    uint64_t sums[AR_BALLOT_SUMS];
} ar_ballot;

typedef struct {
    int peer, count;
    void *bytes;
    ar_request request;
} ar_parcel;

/* Local. Whether it has been started, and has not ended. */
bool ar_mpi_is_running(void);
/* Local. Starts it unless that has been done, and then ends it when the process exits. Returns
 * NULL, or why there is no MPI. Unless it is `threaded`, only this thread may call it. */
const char *ar_start_mpi(bool threaded);
void ar_end_mpi(void);
/* Local. What the library says of itself, which for Open MPI 4 is only how it was built. */
bool ar_mpi_claims_gpu_support(void);
/* Local. Whether this is a KEY=VALUE that MPI-IO has room for. */
bool ar_is_hint(const char *);
/* Local. Gives the Fortran handle of a new MPI_Info, from a list of hints that ends in NULL. */
int64_t ar_make_hints(const char *const *hints);
/* Local. Has MPI-IO make an empty file, since hints such as the striping count only then. */
void ar_create_with_hints(const char *path, const char *const *hints);
/* Local. Ends the job. */
void ar_abort(void);

/* Local. */
ar_group ar_world(void);
/* Errors within the copy are fatal. */
ar_group ar_copy_group(ar_group);
ar_group ar_split_group(ar_group, int colour);
/* The ranks that share this rank's host memory. */
ar_group ar_group_of_node(ar_group);
void ar_free_group(ar_group);

/* Local. */
int ar_rank_in(ar_group);
int ar_size_of(ar_group);

/* These work in place. */
void ar_reduce_in(ar_group, void *values, int count, ar_datatype, ar_operation);
void ar_vote_in(ar_group, ar_ballot *);
void ar_add_on_first(ar_group, double *values, int count);
void ar_broadcast_in(ar_group, void *bytes, int count, int root);
/* Each rank has filled its own slot of `bytes` bytes, and gets all the others. */
void ar_gather_in(ar_group, void *slots, int bytes);

/* Reduces the values of the lower ranks into `before`, which the first rank must not look at. */
void ar_scan_in(ar_group, const void *mine, void *before, ar_datatype, ar_operation);
/* Sends parcels to ranks that do not expect them, and takes those that come to where `find_room`
 * says. `round` counts the group's deliveries. */
void ar_deliver_in(ar_group, uint32_t round, ar_parcel *, int64_t count,
                   void *(*find_room)(void *self, int peer, int count), void *self);

/* Between two ranks only. A message may be shorter than the room for it. */
ar_request ar_post(ar_group, bool sending, void *bytes, int count, int peer);
void ar_complete(ar_request);

#endif
