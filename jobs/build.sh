#!/usr/bin/env bash
# Configures and builds in $ANYRANK_BUILD (default: build). Arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."
build=${ANYRANK_BUILD:-build}

# The CUDA packages do not put nvcc on the PATH.
PATH=$PATH:/usr/local/cuda/bin
# Each generation of cards takes minutes to compile, so only this machine's are built for. Without
# any, Ampere's code and its PTX serve every card, and Hopper gets its own.
cards=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | tr -d . | sort -u | paste -sd';') || cards=
export CUDAARCHS=${CUDAARCHS:-${cards:-80;90-real}}
cmake -S . -B "$build" --log-level=WARNING "$@"
cmake --build "$build" -j "$(nproc)" | { grep -vE '^\[ *[0-9]+%\] Built target|^Consolidate' || true; }
