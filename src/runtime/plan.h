/* The handle of a plan, which keeps a problem's set-up for many solves. A destroyed plan's handle
 * waits for the next plan, so that using it is an error, not a crash. Every function is local. */
#ifndef AR_RUNTIME_PLAN_H
#define AR_RUNTIME_PLAN_H

#include "runtime/context.h"

typedef struct ar_plan {
    anyrank_context *ctx;
    void *problem; /* owns the plan's memory; NULL once destroyed */
    struct ar_plan *next_destroyed;
} ar_plan;

/* A handle that is not in use yet, or NULL after an error. */
ar_plan *ar_reserve_plan(anyrank_context *);
/* Puts it to use, and gives the problem all memory of the scope. */
void ar_commit_plan(anyrank_context *, ar_plan *, void *problem, ar_scope);
/* The same for a plan in use, whose earlier problem is freed. */
void ar_replace_problem(ar_plan *, void *problem, ar_scope);
/* Refuses a plan that has been destroyed. */
void ar_require_live(const ar_plan *);
void ar_destroy_plan(ar_plan *);

/* Collective. Checks the two arrays of a solve as options are checked. */
bool ar_check_plan_arguments(anyrank_context *, const char *name, const anyrank_array *first,
                             const char *second_name, const anyrank_array *second);

#endif
