/* The benchmark's rows. */
#ifndef ANYRANK_CLI_BENCH_ROWS_H
#define ANYRANK_CLI_BENCH_ROWS_H

#include <stddef.h>

typedef struct {
    const char *group, *command; /* a command line with one %s for the size */
    const char *sizes[2];        /* on a CPU and on a GPU; NULL to leave the row out */
    /* Added to the command, these options reach the same digest by another path. Without them the
     * run checks itself, by its true residual. */
    const char *reference;
    /* The limit is the time to move this many bytes for each item of the problem and iteration, at
     * the rate of a copy or, if it is negative, of a read. */
    double bytes;
} bench_row;

#define LLOYD "kmeans gen:blobs,%s --precision f32 --init first --iterations 20"
#define SWEEPS "poisson --method jacobi --iterations 960 --initial gen:uniform,shape="

static const bench_row BENCH_ROWS[] = {
    {"kmeans", LLOYD, {"n=2e6,d=4,k=4 -k 4", "n=5e7,d=4,k=4 -k 4"}, "--filter on", -4},
    {"kmeans", LLOYD, {"n=2e5,d=32,k=256 -k 256", "n=1e7,d=32,k=256 -k 256"}, "--filter off", -4},
    {"kmeans",
     LLOYD,
     {"n=2e4,d=128,k=256 -k 256", "n=4e6,d=128,k=1024 -k 1024"},
     "--filter off",
     -4},
    {"kmeans", LLOYD, {NULL, "n=1e6,d=768,k=4096 -k 4096"}, "--filter off", -4},
    {"jacobi", SWEEPS "%s --precision f32", {"4096x4096", "16384x16384"}, "--block 1", 8},
    {"jacobi", SWEEPS "%s", {"4096x4096", "16384x16384"}, "--block 1", 16},
    {"jacobi",
     SWEEPS "%s",
     {"2048x2048 --rhs gen:uniform,shape=2048x2048,seed=1",
      "16384x16384 --rhs gen:uniform,shape=16384x16384,seed=1"},
     "--block 1",
     24},
    {"jacobi", SWEEPS "%s", {"160x160x160", "768x768x768"}, "--block 1", 16},
    {"poisson", "poisson --rhs gen:uniform,shape=%s", {"2049x2049", "8193x8193"}, NULL, 16},
    {"poisson", "poisson --rhs gen:uniform,shape=%s", {"129x129x129", "513x513x513"}, NULL, 16},
    {"solve",
     "solve gen:laplace,grid=%s --method jacobi --iterations 200",
     {"128x128x128", "256x256x256"},
     "--backend cpu",
     124},
    {"solve",
     "solve gen:tridiag,n=1e4 --method jacobi --precision f32 --iterations %s",
     {"20000", "200000"},
     "--block 1",
     48},
    {"norm", "norm gen:uniform,shape=%s", {"8192x8192", "32768x32768"}, "--backend cpu", -8},
    {"norm", "norm gen:uniform,shape=%s", {"4194304x16", "67108864x16"}, "--backend cpu", -8},
    {"norm", "norm gen:uniform,shape=%s", {"16x4194304", "16x67108864"}, "--backend cpu", -8},
    {"sfft",
     "sfft gen:tones,%s",
     {"n=16777216,k=50 -k 50", "n=134217728,k=50 -k 50"},
     "--method dense",
     -16},
    {"sfft",
     "sfft gen:tones,%s --no-verify",
     {"n=16777216,k=50 -k 50", "n=134217728,k=50 -k 50"},
     "--method dense",
     -16},
    {"sfft", "sfft gen:tones,%s", {NULL, "n=134217728,k=1000 -k 1000"}, "--method dense", -16},
    {"sfft",
     "sfft gen:tones,%s --no-verify",
     {NULL, "n=134217728,k=1000 -k 1000"},
     "--method dense",
     -16},
    {"sfft", "sfft gen:tones,%s", {NULL, "n=100000007,k=1000 -k 1000"}, "--method dense", -16},
    {"sfft",
     "sfft gen:tones,%s --no-verify",
     {NULL, "n=100000007,k=1000 -k 1000"},
     "--method dense",
     -16},
    {"sfft", "sfft gen:tones,%s", {NULL, "n=1073741824,k=1000 -k 1000"}, "--method dense", -16},
    {"sfft",
     "sfft gen:tones,%s --no-verify",
     {NULL, "n=1073741824,k=1000 -k 1000"},
     "--method dense",
     -16},
};

#endif
