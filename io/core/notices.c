#include "io/core/notices.h"

#include "mpi/collective.h"

#include <inttypes.h>
#include <stdio.h>

static void hold(void *data, anyrank_level level, const char *text) {
    ar_notices *n = data;
    if (!(level == ANYRANK_NOTE ? n->takes_notes : n->takes_warnings) ||
        n->count++ >= AR_MOST_NOTICES)
        return;
    ar_notice *notice = &n->list[n->count - 1];
    notice->level = level;
    snprintf(notice->text, sizeof notice->text, "%s", text);
}

void ar_hold_notices(anyrank_context *ctx, ar_notices *n) {
    *n = (ar_notices){.callers = ctx->options};
    ctx->options.on_notice = hold;
    ctx->options.user = n;
}

void ar_release_notices(anyrank_context *ctx, const ar_notices *n) {
    ctx->options = n->callers;
    const int64_t before = ar_count_before(&ctx->comm, n->count),
                  count = ar_count(&ctx->comm, n->count);
    ar_notice all[AR_MOST_NOTICES] = {{0}};
    for (int64_t i = 0; i < n->count && before + i < AR_MOST_NOTICES; i++)
        all[before + i] = n->list[i];
    if (count) ar_add_words(&ctx->comm, (int64_t *)all, sizeof all / 8);
    for (int64_t i = 0; i < ar_min(count, AR_MOST_NOTICES); i++)
        ar_notify(ctx, (anyrank_level)all[i].level, "%s", all[i].text);
    if (count > AR_MOST_NOTICES)
        ar_notify(ctx, ANYRANK_WARNING, "%" PRId64 " more warnings about these files are not shown",
                  count - AR_MOST_NOTICES);
}
