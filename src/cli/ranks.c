#include "command.h"

json_t *gather_json(const cli_run *run, json_t *mine) {
    char text[2048] = "";
    json_dumpb(mine, text, sizeof text - 1, 0);
    if (run->rank > 0) anyrank_pass(run->comm, text, 0, NULL, -1, sizeof text);
    json_t *all = json_array();
    for (int rank = 0; run->rank == 0 && rank < run->layout.ranks; rank++) {
        if (rank > 0) anyrank_pass(run->comm, NULL, -1, text, rank, sizeof text);
        json_array_append_new(all, json_loads(text, 0, NULL));
    }
    json_decref(mine);
    return all;
}
