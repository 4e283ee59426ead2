#include "mpi/blocks.h"

#include <math.h>

/* A rank at the end of an axis that is not periodic has one neighbour on it, not two. */
static double largest_halo(const int64_t n[3], const bool periodic[3], const int parts[3]) {
    double nodes = 1, faces = 0;
    for (int axis = 0; axis < 3; axis++) {
        const double length = (double)ar_ceil_div(n[axis], parts[axis]);
        nodes *= length;
        faces += (parts[axis] == 1 ? 0 : parts[axis] == 2 && !periodic[axis] ? 1 : 2) / length;
    }
    return nodes * faces;
}

void ar_choose_parts(const int64_t n[3], const bool periodic[3], int ranks, int parts[3]) {
    double least = INFINITY;
    for (int x = 1; x <= ar_min(ranks, n[0]); x++)
        for (int y = 1; ranks % x == 0 && y <= ar_min(ranks / x, n[1]); y++) {
            const int trial[3] = {x, y, ranks / x / y};
            if (ranks / x % y || largest_halo(n, periodic, trial) >= least * (1 - 1e-9)) continue;
            least = largest_halo(n, periodic, trial);
            for (int axis = 0; axis < 3; axis++)
                parts[axis] = trial[axis];
        }
}

ar_blocks ar_cut_blocks(ar_device *device, const int64_t n[3], const int parts[3], int64_t units,
                        int64_t unit) {
    ar_blocks blocks = {{parts[0], parts[1], parts[2]}, {0}, {0}};
    for (int axis = 0; axis < 3; axis++) {
        const int64_t count = axis == 2 ? units : n[axis], length = axis == 2 ? unit : 1;
        int64_t *cuts = ar_zeroed(device, AR_HOST, parts[axis] + 1, sizeof *cuts);
        for (int part = 1; cuts && part <= parts[axis]; part++) {
            const int64_t first = ar_share(count, part - 1, parts[axis]).end;
            cuts[part] = first < count ? first * length : n[axis];
        }
        blocks.cuts[axis] = cuts;
    }
    return blocks;
}

ar_box ar_block_of(const ar_blocks *blocks, int rank) {
    ar_box box;
    for (int axis = 0; axis < 3; rank /= blocks->parts[axis++]) {
        const int64_t *cut = blocks->cuts[axis] + rank % blocks->parts[axis];
        box.along[axis] = (ar_range){cut[0], cut[1]};
    }
    return box;
}

static ar_box shifted(ar_box box, const int64_t by[3], int sign) {
    for (int axis = 0; axis < 3; axis++)
        box.along[axis].begin += sign * by[axis], box.along[axis].end += sign * by[axis];
    return box;
}

static ar_box_place place_of(const ar_exchange *exchange, ar_box box, ar_storage s) {
    const int64_t size = exchange->item_bytes;
    return (ar_box_place){size * (box.along[0].begin - s.origin[0] +
                                  (box.along[1].begin - s.origin[1]) * s.row +
                                  (box.along[2].begin - s.origin[2]) * s.plane),
                          size * s.row, size * s.plane};
}

static ar_box_place place_in_buffer(const ar_exchange *exchange, ar_box box, int64_t offset) {
    ar_box_place place = place_of(exchange, box, ar_storage_of(box));
    place.offset = offset;
    return place;
}

static bool is_contiguous(ar_box box, ar_storage s) {
    const ar_storage tight = ar_storage_of(box);
    return (ar_length(box.along[1]) == 1 || tight.row == s.row) &&
           (ar_length(box.along[2]) == 1 || tight.plane == s.plane);
}

static void add_copy(ar_comm *comm, const ar_exchange *exchange, ar_box_copies *copies, ar_box box,
                     ar_box_place to, ar_box_place from) {
    if (!ar_box_nodes(box) || !ar_grow(comm->device, &copies->list, &copies->capacity,
                                       copies->count, sizeof *copies->list))
        return;
    copies->list[copies->count++] =
        (ar_box_copy){to, from, ar_length(box.along[0]) * exchange->item_bytes,
                      ar_length(box.along[1]), ar_length(box.along[2])};
    copies->most_bytes = ar_max(copies->most_bytes, ar_box_nodes(box) * exchange->item_bytes);
}

static void add_message(ar_comm *comm, ar_exchange *exchange, int peer, bool sending, ar_box box,
                        ar_storage storage) {
    if (!ar_box_nodes(box)) return;
    const ar_box_place place = place_of(exchange, box, storage);
    ar_message message = {peer, sending, place.offset, ar_box_nodes(box) * exchange->item_bytes,
                          !is_contiguous(box, storage)};
    if (message.packed) {
        const ar_box_place packed = place_in_buffer(exchange, box, exchange->buffer_bytes);
        add_copy(comm, exchange, sending ? &exchange->packing : &exchange->unpacking, box,
                 sending ? packed : place, sending ? place : packed);
        message.offset = packed.offset;
        exchange->buffer_bytes += message.bytes;
    }
    ar_exchange_add(comm, exchange, message);
}

/* What this rank and one peer hold, and want. */
typedef struct {
    int peer;
    ar_box mine, theirs, i_want, they_want;
    ar_storage source, target;
} pairing;

/* `lap` is how far the wanted boxes lie beyond the held ones, around a periodic grid. */
static void add_pairing(ar_comm *comm, ar_exchange *exchange, const pairing *p,
                        const int64_t lap[3]) {
    const ar_box out = ar_common_box(p->mine, shifted(p->they_want, lap, -1));
    const ar_box in = ar_common_box(shifted(p->theirs, lap, 1), p->i_want);
    if (p->peer == comm->rank) {
        add_copy(comm, exchange, &exchange->within_rank, in, place_of(exchange, in, p->target),
                 place_of(exchange, out, p->source));
        return;
    }
    add_message(comm, exchange, p->peer, true, out, p->source);
    add_message(comm, exchange, p->peer, false, in, p->target);
}

/* With its ghosts on the axes before this one. */
static ar_box widened(const ar_blocks *blocks, ar_box box, int before, int depth) {
    for (int axis = 0; axis < before; axis++)
        if (blocks->parts[axis] > 1) box.along[axis].begin -= depth, box.along[axis].end += depth;
    return box;
}

/* A side's corners go with the last of their axes. */
static ar_box ghosts_of(const ar_blocks *blocks, ar_box box, int side, ar_halo halo) {
    box = widened(blocks, box, side / 2, halo.corners ? halo.depth : 0);
    ar_range *across = &box.along[side / 2];
    *across = side % 2 ? (ar_range){across->end, across->end + halo.depth}
                       : (ar_range){across->begin - halo.depth, across->begin};
    return box;
}

static void add_laps(ar_comm *comm, ar_exchange *exchange, const ar_blocks *blocks,
                     const pairing *p) {
    int64_t most[3], n[3];
    for (int axis = 0; axis < 3; axis++) {
        n[axis] = blocks->cuts[axis][blocks->parts[axis]];
        most[axis] = blocks->periodic[axis] && blocks->parts[axis] > 1;
    }
    for (int64_t k = -most[2]; k <= most[2]; k++)
        for (int64_t j = -most[1]; j <= most[1]; j++)
            for (int64_t i = -most[0]; i <= most[0]; i++)
                add_pairing(comm, exchange, p, (int64_t[]){i * n[0], j * n[1], k * n[2]});
}

/* Only ranks in one line along the axis take part, and each holds the ghosts of the earlier axes.
 */
static ar_exchange plan_axis(ar_comm *comm, const ar_blocks *blocks, ar_storage storage,
                             int64_t item_bytes, ar_halo halo, int axis) {
    ar_exchange exchange = {.space = AR_BACKEND, .item_bytes = item_bytes};
    const int parts = blocks->parts[axis],
              apart = (axis > 0 ? blocks->parts[0] : 1) * (axis > 1 ? blocks->parts[1] : 1);
    const ar_box own = ar_block_of(blocks, comm->rank);
    ar_blocks line = *blocks;
    for (int other = 0; other < 3; other++)
        line.periodic[other] &= other == axis;
    pairing p = {
        .mine = widened(blocks, own, axis, halo.depth), .source = storage, .target = storage};
    for (int side = 2 * axis; side < 2 * axis + 2 && parts > 1; side++)
        for (int part = 0; part < parts; part++) {
            p.peer = comm->rank + (part - comm->rank / apart % parts) * apart;
            const ar_box theirs = ar_block_of(blocks, p.peer);
            p.theirs = widened(blocks, theirs, axis, halo.depth);
            p.i_want = ghosts_of(blocks, own, side, halo),
            p.they_want = ghosts_of(blocks, theirs, side, halo);
            add_laps(comm, &exchange, &line, &p);
        }
    ar_exchange_commit(comm, &exchange);
    return exchange;
}

static ar_exchange plan_relay(ar_comm *comm, const ar_blocks *blocks, ar_storage storage,
                              int64_t item_bytes, ar_halo halo) {
    ar_exchange first = plan_axis(comm, blocks, storage, item_bytes, halo, 0), *last = &first;
    for (int axis = 1; axis < 3 && last; axis++, last = last->next) {
        last->next = ar_allocate(comm->device, AR_HOST, 1, sizeof first);
        if (last->next) *last->next = plan_axis(comm, blocks, storage, item_bytes, halo, axis);
    }
    return first;
}

ar_exchange ar_plan_halo(ar_comm *comm, const ar_blocks *blocks, ar_storage storage,
                         int64_t item_bytes, ar_halo halo) {
    if (halo.relayed && halo.corners && blocks->parts[2] < comm->ranks)
        return plan_relay(comm, blocks, storage, item_bytes, halo);
    ar_exchange exchange = {.space = AR_BACKEND, .item_bytes = item_bytes};
    pairing p = {.mine = ar_block_of(blocks, comm->rank), .source = storage, .target = storage};
    for (int side = 0; side < AR_SIDES; side++) {
        if (blocks->parts[side / 2] == 1 || (halo.only_axes && !(halo.only_axes >> side / 2 & 1)))
            continue;
        if (halo.apart && side == AR_SIDES - 1) p.target.origin[2] = p.mine.along[2].end;
        p.i_want = ghosts_of(blocks, p.mine, side, halo);
        for (p.peer = 0; p.peer < comm->ranks; p.peer++) {
            p.theirs = ar_block_of(blocks, p.peer);
            p.they_want = ghosts_of(blocks, p.theirs, side, halo);
            add_laps(comm, &exchange, blocks, &p);
        }
    }
    ar_exchange_commit(comm, &exchange);
    return exchange;
}

ar_exchange ar_plan_move(ar_comm *comm, const ar_blocks *from, ar_storage source,
                         const ar_blocks *to, ar_storage target, int64_t item_bytes) {
    ar_exchange exchange = {.space = AR_BACKEND, .item_bytes = item_bytes};
    for (int peer = 0; peer < comm->ranks; peer++)
        add_pairing(comm, &exchange,
                    &(pairing){peer, ar_block_of(from, comm->rank), ar_block_of(from, peer),
                               ar_block_of(to, comm->rank), ar_block_of(to, peer), source, target},
                    (int64_t[3]){0});
    ar_exchange_commit(comm, &exchange);
    return exchange;
}

ar_exchange ar_plan_gather(ar_comm *comm, const ar_blocks *blocks, ar_storage storage,
                           int64_t item_bytes) {
    ar_exchange exchange = {.space = AR_BACKEND, .item_bytes = item_bytes};
    for (int r = 0; r < comm->ranks; r++)
        exchange.slot_bytes =
            ar_max(exchange.slot_bytes, ar_box_nodes(ar_block_of(blocks, r)) * item_bytes);
    exchange.buffer_bytes = exchange.slot_bytes * comm->ranks;
    for (int r = 0; r < comm->ranks; r++) {
        const ar_box box = ar_block_of(blocks, r);
        const ar_box_place slot = place_in_buffer(&exchange, box, r * exchange.slot_bytes),
                           place = place_of(&exchange, box, storage);
        if (r == comm->rank)
            add_copy(comm, &exchange, &exchange.packing, box, slot, place);
        else
            add_copy(comm, &exchange, &exchange.unpacking, box, place, slot);
    }
    ar_exchange_commit(comm, &exchange);
    return exchange;
}

ar_exchange ar_plan_copy(ar_comm *comm, ar_box box, ar_storage source, ar_storage target,
                         int64_t item_bytes) {
    ar_exchange exchange = {.space = AR_BACKEND, .item_bytes = item_bytes};
    add_pairing(comm, &exchange, &(pairing){comm->rank, box, box, box, box, source, target},
                (int64_t[3]){0});
    ar_exchange_commit(comm, &exchange);
    return exchange;
}
