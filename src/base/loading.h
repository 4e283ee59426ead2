/* Libraries that are loaded only when they are needed. */
#ifndef AR_BASE_LOADING_H
#define AR_BASE_LOADING_H

/* Calls dlopen in each folder of a list that ends in NULL, until it succeeds. A relative folder
 * starts from anyrank's own, and an empty one stands for the system's search. */
void *ar_load_library(const char *name, const char *const *folders, int flags);
/* libNAME.so.VERSION, from the system, the build's toolkit or NVIDIA's wheels. */
void *ar_load_nvidia_library(const char *name, int version);

#endif
