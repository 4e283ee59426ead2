/* Each feature lists its kernels in a table of its own. Its kernel files are compiled once for each
 * precision (AR_REAL_BITS) and each unit (AR_UNIT: the GPU, or a CPU's vector unit), and every such
 * variant fills a copy of the table. */
#ifndef AR_BASE_KERNEL_TABLE_H
#define AR_BASE_KERNEL_TABLE_H

#ifdef __cplusplus
extern "C" {
#endif
#include "base/device.h"
#ifdef __cplusplus
}
#endif

/* Keeps the names of the copies apart. */
#define AR_VARIANT(name) AR_EXPAND_AND_PASTE(name, AR_REAL_BITS, AR_UNIT)
#define AR_EXPAND_AND_PASTE(name, bits, unit) AR_PASTE(name, bits, unit)
#define AR_PASTE(name, bits, unit) name##_f##bits##_##unit

/* One of these follows a table's type. The second is for kernels that have no f64 variant. */
#define AR_KERNEL_TABLE(table) AR_DECLARE_TABLE(table, 64)
#define AR_KERNEL_TABLE_F32(table) AR_DECLARE_TABLE(table, 32)

/* Declares an entry that each back end tunes for itself, and defines as AR_VARIANT(ar_ENTRY). */
// NOLINTNEXTLINE(bugprone-macro-parentheses): a type takes none
#define AR_TUNED(table, entry) __typeof__(*((table *)0)->entry) AR_VARIANT(ar_##entry)

/* The copy of ar_NAME_kernels for a device, or a back end, and the precision of `type`. */
#define AR_KERNELS(name, device, type) AR_KERNELS_ON(name, (device)->backend, type)
#define AR_KERNELS_ON(name, backend, type) ar_##name##_kernels_on(backend, type)

#define AR_DECLARE_VARIANTS(unit, table, widest)                                                   \
    extern const table AR_PASTE(table, 32, unit), AR_PASTE(table, widest, unit);
#define AR_LIST_VARIANTS(unit, table, widest)                                                      \
    {&AR_PASTE(table, 32, unit), &AR_PASTE(table, widest, unit)},
// NOLINTBEGIN(bugprone-macro-parentheses): a type takes none
#define AR_DECLARE_TABLE(table, widest)                                                            \
    AR_UNITS(AR_DECLARE_VARIANTS, table, widest)                                                   \
    static inline const table *table##_on(const ar_backend *backend, anyrank_type type) {          \
        static const table *const variants[][2] = {AR_UNITS(AR_LIST_VARIANTS, table, widest)};     \
        return variants[backend->unit][type != ANYRANK_F32 && type != ANYRANK_C64];                \
    }
// NOLINTEND(bugprone-macro-parentheses)

#endif
