/* Images of labels: phases, which stand for coefficients, and electrodes, which stand for voltages.
 */
#include "poisson/problem.h"

#include "base/portable.h"
#include "mpi/collective.h"

#include <stdlib.h>

/* Each takes a pass over the grid to find, and another for each of its fluxes. */
enum { MOST_ELECTRODES = 1024 };

/* NaN comes last. */
static int compare_labels(const void *a, const void *b) {
    const double first = *(const double *)a, second = *(const double *)b;
    return isnan(first) || isnan(second) ? !!isnan(first) - !!isnan(second)
                                         : (first > second) - (first < second);
}

/* Checks a caller's list, and puts a sorted copy in the task. Returns that copy on the host. */
static const anyrank_labelled *take_list(const ar_poisson *p, const anyrank_labelled *given,
                                         int64_t count, const char *field, ar_relabelling *t) {
    ar_device *device = &p->ctx->device;
    if (count < 0 || (count > 0 && !given))
        ar_refuse(device, "%s has no list of its length", ar_name(device, field));
    anyrank_labelled *list = ar_allocate(device, AR_HOST, 2 * count, sizeof *list);
    if (!ar_agree(&p->ctx->comm)) return NULL;
    for (int64_t i = 0; given && i < count; i++) {
        list[i] = given[i];
        if (p->type == ANYRANK_F32) list[i].label = (float)list[i].label;
    }
    qsort(list, count, sizeof *list, compare_labels);
    memcpy(list + count, list, count * sizeof *list);
    ar_broadcast(&p->ctx->comm, list + count, count * (int64_t)sizeof *list, 0);
    if (memcmp(list, list + count, count * sizeof *list) != 0)
        ar_refuse(device, "ranks 0 and %d differ on %s, which must be the same on all",
                  p->ctx->comm.rank, ar_name(device, field));
    for (int64_t i = 0; i < count; i++) {
        if (i > 0 && compare_labels(list + i - 1, list + i) == 0)
            ar_refuse(device, "%s lists the label %.17g twice", ar_name(device, field),
                      list[i].label);
        if (!(fabs(list[i].value) <= ar_most_finite(p->type)) ||
            (list[i].value < 0 && !t->electrodes) ||
            (list[i].value != 0 && fabs(list[i].value) < ar_least_normal(p->type)))
            ar_refuse(device, "%s cannot give a label the value %g", ar_name(device, field),
                      list[i].value);
    }
    t->listed = count - (count > 0 && isnan(list[count - 1].label));
    if (t->listed < count) t->otherwise = list[count - 1].value;
    t->table = ar_upload(device, list, t->listed, sizeof *list);
    return ar_agree(&p->ctx->comm) ? list : NULL;
}

typedef void label_step(ar_device *, const ar_relabelling *, int64_t);

/* Gives the least label that the step picks out on any rank, or NaN. */
static double least_label(const ar_poisson *p, label_step *step, ar_relabelling t,
                          const anyrank_array *rows) {
    ar_device *device = &p->ctx->device;
    int64_t key = INT64_MAX;
    t.labels = rows->data, t.least = ar_upload(device, &key, 1, sizeof key);
    step(device, &t, ar_local_items(device, rows));
    if (t.least) ar_fetch(device, &key, t.least, sizeof key);
    ar_free(device, t.least);
    ar_reduce(&p->ctx->comm, &key, 1, AR_WORDS, AR_LEAST);
    return ar_from_order_key(key);
}

bool ar_apply_phases(const ar_poisson *p, anyrank_array *rows, const char *field) {
    ar_device *device = &p->ctx->device;
    ar_relabelling t = {.otherwise = NAN};
    if (!take_list(p, p->options.phases, p->options.phase_count, "phases", &t) ||
        !ar_require_values(p->ctx, rows, ar_name(device, field), AR_FINITE, "finite", NULL))
        return false;
    t.out = ar_allocate(device, AR_BACKEND, rows->rows, ar_row_bytes(rows));
    const double stray = least_label(p, AR_KERNELS(array, device, p->type)->relabel, t, rows);
    if (!isnan(stray))
        ar_refuse(device,
                  "%s has the label %.17g, which `phases` does not list; list it, or give the rest "
                  "a value with else",
                  ar_name(device, field), stray);
    rows->data = t.out;
    return ar_agree(&p->ctx->comm);
}

static bool list_electrodes(ar_poisson *p, const ar_relabelling *t,
                            const anyrank_labelled *voltages) {
    ar_device *device = &p->ctx->device;
    label_step *next = AR_KERNELS(array, device, p->type)->next_label;
    p->materials.electrodes = ar_host_array(device, ANYRANK_F64, MOST_ELECTRODES, 3);
    if (!ar_agree(&p->ctx->comm)) return false;
    double(*rows)[3] = p->materials.electrodes.data, label = 0;
    int64_t count = 0, listed = 0;
    while (!isnan(label = least_label(p, next, (ar_relabelling){.after = label},
                                      &p->materials.electrode_rows))) {
        if (count == MOST_ELECTRODES)
            return ar_refuse(device, "`electrodes` has more than %d labels", MOST_ELECTRODES);
        const bool has_voltage = listed < t->listed && voltages[listed].label == label;
        rows[count][0] = label,
        rows[count++][1] = has_voltage ? voltages[listed++].value : t->otherwise;
    }
    p->materials.electrodes.rows = p->materials.electrodes.shape[0] = count;
    if (count == 0) ar_refuse(device, "`electrodes` has no label above 0");
    if (listed < t->listed)
        ar_refuse(device,
                  "`voltages` names the label %.17g, but `electrodes` has no such electrode",
                  voltages[listed].label);
    return ar_agree(&p->ctx->comm);
}

bool ar_take_electrodes(ar_poisson *p) {
    const anyrank_poisson_options *o = &p->options;
    ar_device *device = &p->ctx->device;
    if (!ar_present(o->electrodes))
        return !(o->voltage_count || o->capacitance) ||
               ar_refuse(device, "%s needs `electrodes`",
                         ar_name(device, o->capacitance ? "capacitance" : "voltages"));
    ar_relabelling t = {.electrodes = true, .beneath = p->materials.fixed_rows.data};
    const anyrank_labelled *voltages = take_list(p, o->voltages, o->voltage_count, "voltages", &t);
    if (!voltages ||
        !ar_poisson_redistribute(p, o->electrodes, "electrodes", &p->materials.electrode_rows))
        return false;
    p->materials.fixed_rows = ar_new_array(p->ctx, &p->layout.like, p->type, p->layout.starts);
    t.out = p->materials.fixed_rows.data;
    const double stray = least_label(p, AR_KERNELS(array, device, p->type)->relabel, t,
                                     &p->materials.electrode_rows);
    if (!isnan(stray))
        ar_refuse(
            device,
            "`electrodes` must hold whole numbers, not %.17g; `fixed` takes voltages themselves",
            stray);
    return ar_agree(&p->ctx->comm) && list_electrodes(p, &t, voltages);
}

/* Beneath the electrodes lie the fixed values times 0, which keeps NaN where nodes are free. */
void ar_excite_electrode(const ar_poisson *p, double label, void *field) {
    ar_device *device = &p->ctx->device;
    const ar_array_kernels *kernels = AR_KERNELS(array, device, p->type);
    const int64_t items = ar_field_items(&p->a.subdomain);
    const ar_relabelling t = {p->materials.electrode_labels,
                              ar_upload(device, (double[]){label, 1}, 2, sizeof label),
                              1,
                              .electrodes = true,
                              .beneath = field,
                              .out = field};
    if (!t.table) return;
    kernels->scale(device, p->materials.fixed_values, items, 0, field);
    kernels->relabel(device, &t, items);
}
