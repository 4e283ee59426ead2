/* One dataset being read. Everything here is local. */
#ifndef AR_IO_HDF5_DATASET_H
#define AR_IO_HDF5_DATASET_H

#include "io/core/source.h"
#include "io/hdf5/file.h"

typedef struct {
    ar_source *source;
    ar_hdf5 *h;
    const char *name;
    hid_t id, creation;
    hid_t item; /* the type in which it is fetched */
    bool in_own_file, shuffled, deflated;
} ar_dataset;

/* dataset.c */
/* `d` must last as long as `stored`. */
bool ar_describe_dataset(ar_dataset *d, ar_stored *stored);
bool ar_holds_numbers(ar_hdf5 *, hid_t dataset);

/* fetch.c. Chooses the fastest way to the items, given whether the file has them as `item`. */
bool ar_plan_fetching(ar_dataset *, ar_stored *, bool stored_as_fetched);

/* netcdf.c. Applies the attributes that scale numbers or mark them as absent. */
bool ar_apply_conventions(const ar_dataset *, ar_stored *);

/* links.c */
/* Refuses a dataset whose data lies in a file that is missing or short. */
bool ar_require_linked_files(const ar_dataset *);
/* If `name` leads through an external link that is broken, refuses it and returns true. */
bool ar_refuse_broken_link(const ar_source *, ar_hdf5 *, const char *name);
bool ar_hdf5_draws_on(ar_source *, const char *path);

#endif
