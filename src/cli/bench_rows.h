/* The benchmark's rows. */
#ifndef ANYRANK_CLI_BENCH_ROWS_H
#define ANYRANK_CLI_BENCH_ROWS_H

#include "bench_checks.h"

enum { QUICK_SIZE, CPU_SIZE, GPU_SIZE };

typedef struct {
    const char *group, *command; /* a command line with one %s for the size */
    const char *sizes[3];        /* NULL to leave the row out */
    /* The limit is the time to move this many bytes for each item of the problem and iteration, at
     * the rate of a copy or, if it is negative, of a read. */
    double bytes;
    /* A row has either check, or both. Added to the command, the `reference` options reach the same
     * digest through other kernels. */
    const char *reference;
    bool (*plain_check)(const cli_run *);
} bench_row;

#define LLOYD "kmeans", "kmeans gen:blobs,%s --precision f32 --init first --iterations 20"
#define EMBEDDINGS(count)                                                                          \
    "embeddings", "kmeans gen:topics,%s --precision f32 --init first --iterations " #count
#define WITHOUT_BOUNDS -4, "--bounds off", NULL
#define SWEEPS "jacobi", "poisson --method jacobi --iterations 960 --initial gen:uniform,shape=%s"
#define BY_SINGLE_SWEEPS "--block 1", check_next_sweep
#define OPERATOR(more)                                                                             \
    "operators",                                                                                   \
        "poisson --method jacobi --iterations 960 --initial gen:uniform,shape=8192x8192 %s", {     \
        NULL, NULL, more                                                                           \
    }
#define OTHER_BOX(more)                                                                            \
    "boxes", "poisson --rhs gen:uniform,shape=%s", {NULL, NULL, more}, 16, "--backend cpu", NULL
#define SHARE_OF_GRID(shape)                                                                       \
    "shares", "poisson --method jacobi --iterations 960 --initial gen:uniform,shape=%s",           \
        {NULL, NULL, shape}, 16, "--block 1", NULL
#define SHARE_OF_POINTS(count)                                                                     \
    "shares", "kmeans gen:blobs,n=%s,d=4,k=4 -k 4 --precision f32 --init first --iterations 20",   \
        {NULL, NULL, count}, -4, "--filter on", NULL
#define WITH_SOURCE(shape) shape " --rhs gen:uniform,shape=" shape ",seed=1"
#define MULTIGRID "poisson", "poisson --method multigrid --rhs gen:uniform,shape=%s"
#define BOXES "boxes", "poisson --rhs gen:uniform,shape=%s"
#define FIELDS(kind) "fields", "poisson --effective x --coefficient gen:" kind ",shape=%s"
#define SYSTEM "systems", "solve gen:laplace,grid=%s"
#define LAPLACIAN(grid, order) grid " --rhs gen:uniform,shape=" order
#define NORMS "norm", "norm gen:uniform,shape=%s"
#define TONES "sfft", "sfft gen:tones,%s"
#define RECORDING(options)                                                                         \
    "recordings", "sfft gen:cosines,n=%s,k=10,noise=0.1 --precision f32 " options,                 \
        {NULL, "16777216", "134217728"}, -4
#define BY_DENSE_FFT -16, "--method dense", NULL

static const bench_row BENCH_ROWS[] = {
    {LLOYD,
     {"n=2e4,d=4,k=4 -k 4", "n=2e6,d=4,k=4 -k 4", "n=5e7,d=4,k=4 -k 4"},
     -4,
     "--filter on",
     NULL},
    {LLOYD,
     {"n=2e3,d=32,k=256 -k 256", "n=2e5,d=32,k=256 -k 256", "n=1e7,d=32,k=256 -k 256"},
     -4,
     "--filter off",
     NULL},
    {LLOYD,
     {NULL, "n=2e4,d=128,k=256 -k 256", "n=4e6,d=128,k=1024 -k 1024"},
     -4,
     "--filter off",
     NULL},
    {LLOYD, {NULL, NULL, "n=1e6,d=768,k=4096 -k 4096"}, -4, "--filter off", NULL},
    {EMBEDDINGS(10), {NULL, "n=1e5,d=384 -k 2048", "n=4e6,d=128 -k 1024"}, WITHOUT_BOUNDS},
    {EMBEDDINGS(10), {NULL, NULL, "n=2e6,d=768 -k 4096"}, -4, "--filter off", NULL},
    {EMBEDDINGS(10), {NULL, NULL, "n=2e6,d=1536 -k 256"}, -4, "--filter off", NULL},
    {EMBEDDINGS(10), {NULL, NULL, "n=4e6,d=128 -k 65536"}, WITHOUT_BOUNDS},
    {EMBEDDINGS(100), {NULL, NULL, "n=4e6,d=128 -k 1024"}, WITHOUT_BOUNDS},
    {EMBEDDINGS(100), {NULL, NULL, "n=2e6,d=768 -k 4096"}, WITHOUT_BOUNDS},
    {EMBEDDINGS(100), {NULL, NULL, "n=2e6,d=1536 -k 256"}, WITHOUT_BOUNDS},
    {EMBEDDINGS(100), {NULL, NULL, "n=4e6,d=128 -k 65536"}, WITHOUT_BOUNDS},
    {SWEEPS " --precision f32", {"128x128", "4096x4096", "16384x16384"}, 8, BY_SINGLE_SWEEPS},
    {SWEEPS, {NULL, "4096x4096", "16384x16384"}, 16, BY_SINGLE_SWEEPS},
    {SWEEPS,
     {WITH_SOURCE("96x96"), WITH_SOURCE("2048x2048"), WITH_SOURCE("16384x16384")},
     24,
     BY_SINGLE_SWEEPS},
    {SWEEPS, {"32x32x32", "160x160x160", "768x768x768"}, 16, BY_SINGLE_SWEEPS},
    {OPERATOR("--left 0"), 16, "--block 1", NULL},
    {OPERATOR("--left neumann --right neumann --top neumann"), 16, "--block 1", NULL},
    {OPERATOR("--left robin:2,1 --right robin:2,0 --top robin:1,1"), 16, "--block 1", NULL},
    {OPERATOR("--left periodic --right periodic"), 16, "--block 1", NULL},
    {OPERATOR("--coefficient gen:lognormal,shape=8192x8192"), 24, "--block 1", NULL},
    {OPERATOR("--electrodes gen:phases,shape=8192x8192,low=0"), 16, "--block 1", NULL},
    {SHARE_OF_GRID("32768x32768")},
    {SHARE_OF_GRID("4096x4096")},
    {SHARE_OF_GRID("1024x1024")},
    {SHARE_OF_POINTS("1e9")},
    {SHARE_OF_POINTS("15625000")},
    {MULTIGRID, {"129x129", "2049x2049", "8193x8193"}, 16, NULL, check_residual},
    {MULTIGRID, {"33x33x33", "129x129x129", "513x513x513"}, 16, NULL, check_residual},
    {BOXES, {"129x129", "2049x2049", "8193x8193"}, 16, NULL, check_residual},
    {BOXES, {"34x34x34", "129x129x129", "513x513x513"}, 16, NULL, check_residual},
    {OTHER_BOX("8193x8193 --right neumann --bottom neumann --top neumann")},
    {OTHER_BOX("8192x8192 --remove-mean --left periodic --right periodic --bottom periodic --top "
               "periodic")},
    {OTHER_BOX("4097x4097")},
    {OTHER_BOX("3000x4000")},
    {OTHER_BOX("4100x4100")},
    {FIELDS("phases"), {"65x65", "1025x1025", "4097x4097"}, 16, NULL, check_fluxes},
    {FIELDS("phases"), {NULL, "96x96x96", "384x384x384"}, 16, NULL, check_fluxes},
    {"solve",
     "solve gen:laplace,grid=%s --method jacobi --iterations 200",
     {"16x16x16", "128x128x128", "256x256x256"},
     124,
     NULL,
     check_matrix_sweeps},
    {"solve",
     "solve gen:tridiag,n=1e4 --method jacobi --precision f32 --iterations %s",
     {"200", "20000", "200000"},
     48,
     "--block 1",
     check_matrix_sweeps},
    {SYSTEM,
     {LAPLACIAN("24x24x24", "13824"), LAPLACIAN("100x100x100", "1e6"),
      LAPLACIAN("256x256x256", "16777216")},
     124,
     NULL,
     check_matrix_residual},
    {SYSTEM,
     {NULL, LAPLACIAN("1000x1000", "1e6"), LAPLACIAN("4000x4000", "16e6")},
     100,
     NULL,
     check_matrix_residual},
    {SYSTEM " --method cg --precond jacobi --iterations 300",
     {NULL, NULL, LAPLACIAN("100x100", "1e4")},
     100,
     "--backend cpu",
     NULL},
    {NORMS, {"512x512", "8192x8192", "32768x32768"}, -8, NULL, check_norms},
    {NORMS, {NULL, "4194304x16", "67108864x16"}, -8, NULL, check_norms},
    {NORMS, {NULL, "16x4194304", "16x67108864"}, -8, NULL, check_norms},
    {TONES,
     {"n=65536,k=5 -k 5 --method sparse", "n=16777216,k=50 -k 50", "n=134217728,k=50 -k 50"},
     BY_DENSE_FFT},
    {TONES " --no-verify", {NULL, "n=16777216,k=50 -k 50", "n=134217728,k=50 -k 50"}, BY_DENSE_FFT},
    {TONES, {NULL, NULL, "n=134217728,k=1000 -k 1000"}, BY_DENSE_FFT},
    {TONES " --no-verify", {NULL, NULL, "n=134217728,k=1000 -k 1000"}, BY_DENSE_FFT},
    {TONES, {NULL, NULL, "n=100000007,k=1000 -k 1000"}, BY_DENSE_FFT},
    {TONES " --no-verify", {NULL, NULL, "n=100000007,k=1000 -k 1000"}, BY_DENSE_FFT},
    {TONES, {NULL, NULL, "n=1073741824,k=1000 -k 1000"}, BY_DENSE_FFT},
    {TONES " --no-verify", {NULL, NULL, "n=1073741824,k=1000 -k 1000"}, BY_DENSE_FFT},
    {RECORDING("-k 10 --peaks"), "--method dense", check_cosines},
    {RECORDING("-k 10 --peaks --method dense"), NULL, check_cosines},
    {RECORDING("-k 5 --frame 4096"), NULL, check_frame_bins},
    {RECORDING("-k 5 --peaks --frame 4096"), NULL, check_cosines},
    {RECORDING("-k 5 --peaks --frame 4096 --average"), NULL, check_cosines},
};

#endif
