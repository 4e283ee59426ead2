/* Factors over all ranks, by the site's parallel MUMPS. The first rank leads the direct solver, and
 * the others serve it until it dismisses them. Its orders bypass the ballots, so an agreement must
 * come just before. */
#ifndef AR_DIRECT_TEAM_H
#define AR_DIRECT_TEAM_H

#include "direct/mumps/driver.h"
#include "mpi/joint.h"

/* Local. Whether it may be worth asking. */
bool ar_may_have_team(const ar_comm *);
/* The first rank calls the second, and the others the first. */
void ar_serve_first_rank(ar_comm *);
void ar_dismiss_team(ar_comm *);

/* For the first rank. NULL if some rank cannot take part. It releases the factors when it is done.
 */
ar_joint *ar_factor_as_team(ar_comm *, const ar_front_request *, ar_front_entries,
                            ar_front_reply *);
ar_front_reply ar_solve_as_team(ar_comm *, const ar_joint *factors, double *vector,
                                bool transposed);

#endif
