/* The benchmark's checks by plain loops on the host, which share no code with the library. Each is
 * collective, looks at the run of one of the rows, and says whether it was right. */
#ifndef ANYRANK_CLI_BENCH_CHECKS_H
#define ANYRANK_CLI_BENCH_CHECKS_H

#include "command.h"

bool check_residual(const cli_run *);
bool check_next_sweep(const cli_run *);
bool check_matrix_sweeps(const cli_run *);
bool check_cosines(const cli_run *);
bool check_frame_bins(const cli_run *);
bool check_fluxes(const cli_run *);
bool check_matrix_residual(const cli_run *);
bool check_norms(const cli_run *);

#endif
