/* The other files that an HDF5 file takes data from: through external links, virtual datasets and
 * external storage. Where one is missing, HDF5 gives fill values without a word. */
#include "io/hdf5/dataset.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEEPEST = 8 };

static bool try_folder(const char *folder, int length, const char *name, char found[PATH_MAX]) {
    snprintf(found, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "", name);
    glob_t matches = {0};
    const bool exists =
        access(found, F_OK) == 0 || (strchr(name, '*') && glob(found, 0, NULL, &matches) == 0);
    globfree(&matches);
    return exists;
}

/* Looks where HDF5 does: at an absolute name, under the variable's prefixes, beside the file that
 * holds `object`, and in the working folder. */
static bool locate(hid_t object, const char *name, const char *variable, bool beside,
                   char found[PATH_MAX]) {
    char file[PATH_MAX] = "";
    H5Fget_name(object, file, sizeof file);
    const int folder = (int)(basename(file) - file);
    if (*name == '/' && try_folder("", 0, name, found)) return true;
    if (*name == '/' && beside) name = basename(name);
    for (const char *prefix = getenv(variable); prefix && *prefix; prefix += *prefix == ':') {
        char place[2 * PATH_MAX];
        const int length = (int)strcspn(prefix, ":"),
                  origin = strncmp(prefix, "${ORIGIN}", 9) == 0 ? 9 : 0;
        snprintf(place, sizeof place, "%.*s%s%.*s", origin ? folder : 0, file, origin ? "." : "",
                 length - origin, prefix + origin);
        if (try_folder(place, (int)strlen(place), name, found)) return true;
        prefix += length;
    }
    return (beside && folder && try_folder(file, (int)ar_max(folder - 1, 1), name, found)) ||
           try_folder("", 0, name, found);
}

typedef struct {
    char file[PATH_MAX], dataset[1024], found[PATH_MAX];
    bool numbered; /* the names stand for a series, which ends where a file is missing */
    bool exists;
} mapping;

static void read_mapping(hid_t dataset, hid_t creation, size_t index, mapping *m) {
    H5Pget_virtual_filename(creation, index, m->file, sizeof m->file);
    H5Pget_virtual_dsetname(creation, index, m->dataset, sizeof m->dataset);
    m->numbered = strstr(m->file, "%b") || strstr(m->dataset, "%b");
    char *to = m->file;
    for (const char *from = m->file; *from; from++)
        *to++ = (char)(*from != '%' || !from[1] ? *from : *++from == 'b' ? '*' : *from);
    *to = '\0';
    m->exists = strcmp(m->file, ".") == 0
                    ? H5Fget_name(dataset, m->found, sizeof m->found) > 0
                    : locate(dataset, m->file, "HDF5_VDS_PREFIX", true, m->found);
}

static size_t count_mappings(hid_t creation) {
    size_t count = 0;
    if (H5Pget_layout(creation) == H5D_VIRTUAL) H5Pget_virtual_count(creation, &count);
    return count;
}

static bool require_storage(const ar_dataset *d, hid_t dataset, hid_t creation) {
    const int count = H5Pget_external_count(creation);
    hsize_t needed = count > 0 ? H5Dget_storage_size(dataset) : 0;
    for (int i = 0; i < count && needed; i++) {
        char name[PATH_MAX] = "", found[PATH_MAX];
        off_t offset;
        hsize_t bytes;
        struct stat status;
        H5Pget_external(creation, i, sizeof name - 1, name, &offset, &bytes);
        if (!locate(dataset, name, "HDF5_EXTFILE_PREFIX", false, found) ||
            stat(found, &status) != 0)
            return ar_refuse_source(
                d->source,
                "the data of %s is in %s, which is missing; HDF5 looks for it in the working "
                "folder, or under HDF5_EXTFILE_PREFIX",
                d->name, name);
        if (bytes > needed) bytes = needed;
        if ((hsize_t)status.st_size < offset + bytes)
            return ar_refuse_source(d->source, "the data of %s is in %s, which is truncated",
                                    d->name, name);
        needed -= bytes;
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): a source may be virtual too, down to DEEPEST.
static bool require_files(const ar_dataset *d, hid_t dataset, hid_t creation, int depth) {
    if (depth > DEEPEST)
        return ar_refuse_source(d->source, "the sources of %s lead in a circle", d->name);
    for (size_t i = 0; i < count_mappings(creation) && !ar_failed(d->h->device); i++) {
        mapping m;
        read_mapping(dataset, creation, i, &m);
        if (!m.exists)
            return ar_refuse_source(d->source,
                                    "%s is a virtual dataset, and its source file %s is missing",
                                    d->name, m.file);
        if (m.numbered) continue;
        ar_hdf5 h = {.device = d->h->device, .path = m.found};
        ar_hdf5_open(&h, m.found);
        const hid_t inner =
            h.file < 0 ? -1 : ar_hdf5_hold(&h, H5Dopen2(h.file, m.dataset, H5P_DEFAULT));
        if (inner < 0)
            ar_refuse_source(d->source,
                             "%s is a virtual dataset, and its source %s:%s cannot be opened: %s",
                             d->name, m.file, m.dataset, ar_hdf5_reason().text);
        else
            require_files(d, inner, ar_hdf5_hold(&h, H5Dget_create_plist(inner)), depth + 1);
        ar_hdf5_close_input(&h);
    }
    return !ar_failed(d->h->device) && require_storage(d, dataset, creation);
}

bool ar_require_linked_files(const ar_dataset *d) {
    return require_files(d, d->id, d->creation, 0);
}

/* NULL unless the link is external. */
static const char *linked_file(hid_t group, const char *name, char value[2 * PATH_MAX]) {
    H5L_info_t link;
    const char *file = NULL;
    if (H5Lget_info(group, name, &link, H5P_DEFAULT) >= 0 && link.type == H5L_TYPE_EXTERNAL &&
        link.u.val_size < 2UL * PATH_MAX &&
        H5Lget_val(group, name, value, link.u.val_size, H5P_DEFAULT) >= 0)
        H5Lunpack_elink_val(value, link.u.val_size, NULL, &file, &(const char *){NULL});
    return file;
}

bool ar_refuse_broken_link(const ar_source *source, ar_hdf5 *h, const char *name) {
    char path[1024], value[2 * PATH_MAX], found[PATH_MAX];
    snprintf(path, sizeof path, "%s", name);
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = '\0';
        const char *file = linked_file(h->file, path, value);
        if (file && !locate(h->file, file, "HDF5_EXT_PREFIX", true, found))
            return !ar_refuse_source(source, "%s is a link into %s, which is missing", path, file);
        if (file) ar_hdf5_require_finished(h->device, found);
        if (file && ar_hdf5_hold(h, H5Oopen(h->file, path, H5P_DEFAULT)) < 0)
            return !ar_refuse_source(source, "%s is a link into %s, which does not open: %s", path,
                                     file, ar_hdf5_reason().text);
    }
    return false;
}

typedef struct {
    ar_device *device;
    const char *wanted;
    bool found;
    struct reached {
        char path[PATH_MAX];
        ino_t inode;
        dev_t device;
    } * files; /* to look into, each once */
    int64_t count, capacity;
} search;

static void reach(search *s, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) return;
    s->found |= ar_same_file(path, s->wanted);
    for (int64_t i = 0; i < s->count; i++)
        if (s->files[i].inode == status.st_ino && s->files[i].device == status.st_dev) return;
    if (!ar_grow(s->device, &s->files, &s->capacity, s->count, sizeof *s->files)) return;
    struct reached *file = &s->files[s->count++];
    snprintf(file->path, sizeof file->path, "%s", path);
    file->inode = status.st_ino, file->device = status.st_dev;
}

static void reach_sources(search *s, hid_t dataset, hid_t creation) {
    for (size_t i = 0; i < count_mappings(creation); i++) {
        mapping m;
        glob_t series = {0};
        read_mapping(dataset, creation, i, &m);
        if (m.exists) reach(s, m.found);
        if (m.exists && m.numbered) glob(m.found, 0, NULL, &series);
        for (size_t file = 0; file < series.gl_pathc; file++)
            reach(s, series.gl_pathv[file]);
        globfree(&series);
    }
    for (int i = 0; i < H5Pget_external_count(creation); i++) {
        char name[PATH_MAX] = "", found[PATH_MAX];
        H5Pget_external(creation, i, sizeof name - 1, name, NULL, NULL);
        s->found |= locate(dataset, name, "HDF5_EXTFILE_PREFIX", false, found) &&
                    ar_same_file(found, s->wanted);
    }
}

static herr_t follow(hid_t root, const char *name, const H5L_info_t *link, void *data) {
    search *s = data;
    char value[2 * PATH_MAX], found[PATH_MAX];
    const char *file = link->type == H5L_TYPE_EXTERNAL ? linked_file(root, name, value) : NULL;
    if (file && locate(root, file, "HDF5_EXT_PREFIX", true, found)) reach(s, found);
    const hid_t dataset = link->type == H5L_TYPE_HARD ? H5Dopen2(root, name, H5P_DEFAULT) : -1;
    if (dataset >= 0) {
        const hid_t creation = H5Dget_create_plist(dataset);
        reach_sources(s, dataset, creation);
        H5Pclose(creation);
        H5Dclose(dataset);
    }
    return s->found;
}

bool ar_hdf5_draws_on(ar_source *source, const char *path) {
    search s = {.device = &source->ctx->device, .wanted = path};
    reach(&s, source->path);
    for (int64_t i = 0; i < s.count && !s.found; i++) {
        ar_hdf5 h = {.device = s.device, .path = source->path};
        ar_hdf5_open(&h, s.files[i].path);
        if (h.file >= 0) H5Lvisit(h.file, H5_INDEX_NAME, H5_ITER_NATIVE, follow, &s);
        ar_hdf5_close_input(&h);
    }
    return s.found;
}
