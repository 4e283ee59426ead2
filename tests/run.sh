#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
jobs/setup.sh tests
jobs/build.sh
ctest --test-dir "${ANYRANK_BUILD:-build}" --output-on-failure
# Most of a test's time is spent waiting for MPI to start, hence more workers than cores.
.venv/bin/python -m pytest -q -n "$(($(nproc) < 8 ? 2 * $(nproc) : 12))" "$@"
