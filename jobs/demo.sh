#!/usr/bin/env bash
# Installs what is missing, builds, runs each verb on four ranks, and draws the results. They go
# to build/demo.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
jobs/setup.sh plot
jobs/build.sh
# shellcheck source=jobs/launch.sh
. jobs/launch.sh

build=$(realpath "${ANYRANK_BUILD:-build}")
mkdir -p "$build/demo"
cd "$build/demo"
ln -sfn "$root/inputs" inputs

anyrank() {
    printf '\n$ mpirun -n 4 anyrank %s\n' "$*"
    mpirun -n 4 "$build/anyrank" "$@"
}

anyrank kmeans inputs/digits.h5 -k 10 -o clusters.h5
anyrank poisson --grid 257x257 --left 1.1 --right 2.1 --bottom 3.1 --top 4.1 --method jacobi -o u.h5
anyrank norm u.h5:/u
anyrank solve gen:laplace,grid=100x100 -o x.h5
anyrank convert gen:tones,n=4194304,k=50 -o signal.h5
anyrank sfft signal.h5 -k 50 -o spectrum.h5

printf '\nPictures:\n'
for result in clusters u x spectrum; do
    "$root/.venv/bin/python" "$build/anyrank-plot" "$result.h5"
    echo "  $PWD/$result.png"
done
