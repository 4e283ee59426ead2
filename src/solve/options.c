#include "solve/options.h"

static const char METHODS[] = "auto|jacobi|cg|bicgstab|direct|gmres|minres",
                  PRECONDITIONERS[] = "auto|amg|jacobi|none";

#define MEMBER(name) AR_MEMBER(anyrank_solve_options, name)

const ar_options_type AR_SOLVE_OPTIONS = {
    &(const anyrank_solve_options)ANYRANK_SOLVE_OPTIONS,
    (const ar_field[]){
        {AR_REQUEST(ar_solve_request, matrix), AR_MAIN_INPUT("matrix")},
        {MEMBER(rhs),
         AR_INPUT("rhs", AR_SOURCE, "FILE", "the right-hand side b, or one in each column"),
         .of_each_solve = true},
        {MEMBER(solution),
         AR_INPUT("solution", AR_SOURCE, "FILE",
                  "compute b from this x, and report the error (default: all ones)")},
        {MEMBER(initial), AR_INPUT("initial", AR_SOURCE, "FILE", "start from this guess"),
         .of_each_solve = true},
        {MEMBER(precondition),
         AR_INPUT("precondition", AR_SOURCE, "FILE",
                  "only apply the preconditioner, to these columns"),
         .of_each_solve = true},
        {MEMBER(method), AR_OPTION("method", AR_CHOICE, METHODS,
                                   "auto: factor if that is cheap, else iterate under multigrid")},
        {MEMBER(preconditioner),
         AR_OPTION("precond", AR_CHOICE, PRECONDITIONERS,
                   "the preconditioner: algebraic multigrid, or the diagonal")},
        {MEMBER(block_size),
         AR_OPTION("block_size", AR_POSITIVE_WHOLE, "B",
                   "unknowns a node, which multigrid coarsens apart (default: found)")},
        {MEMBER(restart),
         AR_OPTION("restart", AR_POSITIVE_WHOLE, "M", "GMRES's most directions (default 30)")},
        {MEMBER(tolerance),
         AR_OPTION("rtol", AR_POSITIVE, "T",
                   "residual over b (1e-8; f32 1e-4); x is within 1000 T (f32 100 T)")},
        {MEMBER(singular), AR_OPTION("singular", AR_FLAG, NULL,
                                     "any solution will do, so stop on the residual alone")},
        {MEMBER(omega), AR_OPTION("omega", AR_POSITIVE, "W", "Jacobi's damping (default 1)")},
        {MEMBER(check_every),
         AR_OPTION("check_every", AR_POSITIVE_WHOLE, "N",
                   "Jacobi: sweeps between stop tests (240); others: iterations queued at once")},
        {MEMBER(block), AR_OPTION("block", AR_POSITIVE_WHOLE, "N",
                                  "most Jacobi sweeps in one GPU kernel; same bits for any")},
        {MEMBER(max_iterations), .syntax = &AR_WHOLE},
        {MEMBER(iterations)},
        {0}}};

#define RESULT(member, sort) #member, offsetof(anyrank_solve_result, member), .kind = ANYRANK_##sort

const ar_result_type AR_SOLVE_RESULTS = {
    sizeof(anyrank_solve_result),
    (const ar_result_field[]){{RESULT(x, ARRAY), .digested = true},
                              {RESULT(history, ARRAY)},
                              {RESULT(residual, NUMBER)},
                              {RESULT(rms_residual, NUMBER)},
                              {RESULT(method, CHOICE), METHODS},
                              {RESULT(preconditioner, CHOICE), PRECONDITIONERS},
                              {RESULT(reason, TEXT)},
                              {RESULT(renumbered, FLAG)},
                              {RESULT(error_estimate, NUMBER), .optional = true},
                              {RESULT(condition, NUMBER), .optional = true},
                              {RESULT(levels, INTEGER), .optional = true},
                              {RESULT(block_size, INTEGER), .optional = true},
                              {RESULT(operator_complexity, NUMBER), .optional = true},
                              {RESULT(rms_error, NUMBER), .optional = true},
                              {0}}};
