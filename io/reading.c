#include "io/reading.h"

#include "mpi/collective.h"

bool ar_make_room(ar_reading *r, anyrank_array shape) {
    anyrank_context *ctx = r->ctx;
    if (!ar_new_input(&r->whole, shape, true, r->array)) return false;
    r->checksums = ar_zeroed(&ctx->device, AR_HOST, r->names.count, sizeof *r->checksums);
    return ar_agree(&ctx->comm);
}

void ar_note_text(ar_reading *r, const ar_parsed *parsed) {
    if (parsed->array.shape[0]) r->gave[parsed->is_text] = true;
}

void ar_note_checksum(ar_reading *r, int64_t file, const ar_stored *s, bool has_first_pick) {
    r->checksums[file].crc ^= s->found.crc ^ (has_first_pick ? s->expected.crc : 0);
    r->checksums[file].bytes += s->found.bytes - (has_first_pick ? s->expected.bytes : 0);
}
