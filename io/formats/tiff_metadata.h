/* What the texts in a TIFF say of its numbers: ImageJ's description, OME's XML and GDAL's. Each
 * function is local, and refuses what it cannot honour. */
#ifndef AR_IO_TIFF_METADATA_H
#define AR_IO_TIFF_METADATA_H

#include "io/core/source.h"

enum { AR_CHANNELS, AR_SLICES, AR_FRAMES, AR_STACK_AXES };

/* Start from ar_plain_stack. */
typedef struct {
    int64_t sizes[AR_STACK_AXES], strides[AR_STACK_AXES]; /* of the planes */
    int64_t *pages; /* each plane's, or NULL where they come in order */
    double scale, offset;
    double voxel_size[3];
} ar_tiff_metadata;

static inline ar_tiff_metadata ar_plain_stack(int64_t pages) {
    return (ar_tiff_metadata){{1, pages, 1}, {1, 1, pages}, .scale = 1};
}

static inline int64_t ar_plane_count(const ar_tiff_metadata *m) {
    return ar_times(ar_times(m->sizes[AR_CHANNELS], m->sizes[AR_SLICES]), m->sizes[AR_FRAMES]);
}

/* `resolution` is in pixels for each unit, along x and y. */
bool ar_read_imagej(const ar_source *, const char *text, const double resolution[2],
                    ar_tiff_metadata *);
/* `samples` are a page's. */
bool ar_read_ome(const ar_source *, const char *text, int samples, ar_tiff_metadata *);
bool ar_read_gdal(const ar_source *, const char *text, int samples, ar_tiff_metadata *);

#endif
