#!/usr/bin/env bash
# Configures and builds in $ANYRANK_BUILD (default: build). Arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."
build=${ANYRANK_BUILD:-build}

cmake -S . -B "$build" --log-level=WARNING -DANYRANK_OWN_CARDS=ON "$@"
cmake --build "$build" -j "$(nproc)" | { grep -vE '^\[ *[0-9]+%\] Built target|^Consolidate' || true; }
