#include "krylov/krylov.h"

#include "mpi/collective.h"

ar_dots *ar_new_dots(anyrank_context *ctx) {
    return ar_zeroed(&ctx->device, AR_BACKEND, AR_DOTS * AR_SUM_WORDS + AR_FLAG_WORDS,
                     sizeof(int64_t));
}

bool ar_total_dots(anyrank_context *ctx, ar_dots *dots, double totals[AR_DOTS]) {
    ar_dots mine = {0};
    ar_fetch(&ctx->device, &mine, dots, sizeof mine);
    ar_fill(&ctx->device, dots, 0, sizeof mine);
    return ar_total(&ctx->comm, mine.sums, AR_DOTS, totals);
}
