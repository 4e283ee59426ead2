#include "base/loading.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#ifndef AR_CUDA_LIBRARIES
#define AR_CUDA_LIBRARIES NULL
#endif

void ar_path_beside_library(char path[PATH_MAX], const char *folder, const char *name) {
    static const char inside = 0;
    Dl_info own;
    dladdr(&inside, &own);
    const int home = *folder == '/' ? 0 : (int)(basename(own.dli_fname) - own.dli_fname);
    snprintf(path, PATH_MAX, "%.*s%s/%s", home, own.dli_fname, folder, name);
}

void *ar_load_library(const char *name, const char *const *folders, int flags) {
    void *library = NULL;
    for (; !library && *folders; folders++) {
        char path[PATH_MAX];
        ar_path_beside_library(path, *folders, name);
        library = dlopen(**folders ? path : name, flags);
    }
    return library;
}

void *ar_load_nvidia_library(const char *name, int version) {
    char file[64], own_wheel[64];
    snprintf(file, sizeof file, "lib%s.so.%d", name, version);
    snprintf(own_wheel, sizeof own_wheel, "../nvidia/%s/lib", name);
    const char *const folders[] = {"", "../nvidia/cu13/lib", own_wheel, AR_CUDA_LIBRARIES, NULL};
    return ar_load_library(file, folders, RTLD_NOW);
}
