/* Host memory as the system gives it. Everything but a back end goes through base/pool.h. */
#ifndef AR_BASE_HOST_MEMORY_H
#define AR_BASE_HOST_MEMORY_H

#include <stdint.h>

/* Aligned for vectors; NULL when there is no room. Release with free(). */
void *ar_host_allocate(int64_t bytes);

/* What can still be taken without swapping or passing the job's control-group limit. */
int64_t ar_host_free_bytes(void);
/* What ulimit leaves this process, apart from that. */
int64_t ar_process_free_bytes(void);

#endif
