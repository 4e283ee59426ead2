#!/usr/bin/env bash
# Configures and builds in $ANYRANK_BUILD (default: build). Arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."
build=${ANYRANK_BUILD:-build}

# The CUDA packages do not put nvcc on the PATH.
PATH=$PATH:/usr/local/cuda/bin
cmake -S . -B "$build" --log-level=WARNING "$@"
cmake --build "$build" -j "$(nproc)" | { grep -vE '^\[ *[0-9]+%\] Built target|^Consolidate' || true; }
