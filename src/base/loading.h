/* Libraries that are loaded only when they are needed. */
#ifndef AR_BASE_LOADING_H
#define AR_BASE_LOADING_H

#include <limits.h>

/* A relative folder starts from that of anyrank's library. */
void ar_path_beside_library(char path[PATH_MAX], const char *folder, const char *name);
/* Calls dlopen in each such folder of a list that ends in NULL, until it succeeds. An empty one
 * stands for the system's search. */
void *ar_load_library(const char *name, const char *const *folders, int flags);
/* libNAME.so.VERSION, from the system, the build's toolkit or NVIDIA's wheels. */
void *ar_load_nvidia_library(const char *name, int version);

#endif
