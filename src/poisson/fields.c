/* Fields on a rank's block, and their way from and to the caller's rows. */
#include "poisson/problem.h"

#include "mpi/collective.h"

ar_exchange ar_plan_ghosts(const ar_poisson *p, ar_halo halo, int64_t item_bytes) {
    return ar_plan_halo(&p->ctx->comm, &p->layout.blocks, p->a.subdomain.storage, item_bytes, halo);
}

anyrank_array ar_field_array(const ar_poisson *p, anyrank_type type, const void *field) {
    anyrank_array array =
        ar_with_rows(&p->layout.like, ar_block_of(&p->layout.slabs, p->ctx->comm.rank).along[2]);
    array.type = field ? type : ANYRANK_NO_TYPE;
    array.memory = p->ctx->device.backend->memory;
    array.data = (void *)field;
    return array;
}

/* A gradient has several numbers at a node. */
static int64_t node_bytes(const ar_poisson *p, const anyrank_array *array) {
    return ar_row_bytes(array) / ar_row_items(&p->layout.like);
}

static bool move(const ar_poisson *p, const anyrank_array *rows, void *field, bool to_rows) {
    ar_comm *comm = &p->ctx->comm;
    const ar_scope scope = ar_scope_begin(comm->device);
    const ar_storage slab = ar_storage_of(ar_block_of(&p->layout.slabs, comm->rank)),
                     block = p->a.subdomain.storage;
    ar_exchange exchange = to_rows ? ar_plan_move(comm, &p->layout.blocks, block, &p->layout.slabs,
                                                  slab, node_bytes(p, rows))
                                   : ar_plan_move(comm, &p->layout.slabs, slab, &p->layout.blocks,
                                                  block, node_bytes(p, rows));
    if (!ar_agree(comm)) return false;
    ar_exchange_run(comm, &exchange, to_rows ? field : rows->data, to_rows ? rows->data : field);
    ar_scope_end(comm->device, scope);
    return true;
}

bool ar_to_rows(const ar_poisson *p, anyrank_array *array) {
    if (ar_in_slabs(p) || !ar_present(array)) return true;
    void *field = array->data;
    array->data = ar_allocate(&p->ctx->device, AR_BACKEND, array->rows, ar_row_bytes(array));
    return move(p, array, field, true);
}

static bool to_rows(const void *p, anyrank_array *array) {
    return ar_to_rows(p, array);
}

static bool from_rows(const void *p, const anyrank_array *rows, void *field) {
    return move(p, rows, field, false);
}

const ar_row_mapping *ar_mapping_of(const ar_poisson *p, ar_row_mapping *mapping) {
    *mapping = (ar_row_mapping){p, to_rows, from_rows};
    return ar_in_slabs(p) ? NULL : mapping;
}

bool ar_from_rows(const ar_poisson *p, const anyrank_array *rows, int depth,
                  ar_ghosted_array *out) {
    *out = (ar_ghosted_array){0};
    if (!ar_present(rows)) return true;
    const int64_t size = ar_type_bytes(p->type);
    const bool apart = ar_in_slabs(p);
    ar_subdomain sub = p->a.subdomain;
    if (apart) sub.own.along[2].end = sub.own.along[2].begin;
    char *field = ar_new_field(&p->ctx->device, &sub, depth, size);
    ar_exchange ghosts = ar_plan_ghosts(p, (ar_halo){depth, depth > 1, .apart = apart}, size);
    if (apart ? !ar_agree(&p->ctx->comm) : !move(p, rows, field, false)) return false;
    *out =
        (ar_ghosted_array){apart ? rows->data : field, field, field + ar_field_items(&sub) * size};
    ar_exchange_run(&p->ctx->comm, &ghosts, out->own, field);
    return true;
}

/* A block's values are first copied out from among its margins. */
bool ar_field_extent(const ar_poisson *p, anyrank_array field, ar_extent *extent) {
    ar_comm *comm = &p->ctx->comm;
    const ar_subdomain *sub = &p->a.subdomain;
    const ar_scope scope = ar_scope_begin(comm->device);
    if (!ar_in_slabs(p)) {
        const int64_t size = ar_type_bytes(field.type), nodes = ar_box_nodes(sub->own);
        void *tight = ar_allocate(comm->device, AR_BACKEND, nodes, size);
        ar_exchange copy =
            ar_plan_copy(comm, sub->own, sub->storage, ar_storage_of(sub->own), size);
        if (!ar_agree(comm)) return false;
        ar_exchange_run(comm, &copy, field.data, tight);
        field.axes = 1, field.rows = nodes, field.data = tight;
    }
    const bool found =
        ar_require_values(p->ctx, &field, "a field", AR_ANYTHING, "anything", extent);
    ar_scope_end(comm->device, scope);
    return found;
}
