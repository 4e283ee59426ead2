#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
jobs/setup.sh tests
jobs/build.sh
# Python would compile its libraries at every start, and a virtual machine's page faults are dear.
unset PYTHONDONTWRITEBYTECODE
export GLIBC_TUNABLES=glibc.malloc.hugetlb=1
ctest --test-dir "${ANYRANK_BUILD:-build}" --output-on-failure
# Some tests wait for MPI to start or for a signal, hence more workers than cores.
.venv/bin/python -m pytest -q -n "$(($(nproc) < 8 ? $(nproc) + 1 : 8))" "$@"
