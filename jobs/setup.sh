#!/usr/bin/env bash
# Installs what the build needs and is missing, on Debian or Ubuntu, as root or through sudo.
#   jobs/setup.sh [plot] [tests] [slurm] [lint] [wheel] [simgrid]
# "plot" adds a virtual environment in .venv for anyrank-plot, and "tests" all that the tests need
# but SLURM, which "slurm" adds. "lint" adds the linters, and the others what the scripts of their names need.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(build-essential cmake pkg-config openmpi-bin libopenmpi-dev libhdf5-openmpi-dev
    libjansson-dev zlib1g-dev libsndfile1-dev libopenblas-dev librandom123-dev
    libtiff-dev libexpat1-dev liblzf-dev libzip-dev libsuitesparse-dev libmumps-seq-dev libmumps-dev
    libcmocka-dev)
requirements=()
for extra in "$@"; do
    case $extra in
    plot) packages+=(python3-venv) requirements+=(h5py matplotlib) ;;
    tests | python) packages+=(python3-venv git file procps locales) requirements+=(-r tests/requirements.txt) ;;
    slurm) packages+=(slurmctld slurmd slurm-client munge libpmix-dev) ;;
    lint) packages+=(python3-venv clang-tidy libomp-dev shellcheck) requirements+=(-r .ci/requirements.txt) ;;
    wheel) packages+=(python3-venv libhdf5-dev) requirements+=(scikit-build-core auditwheel patchelf wheel) ;;
    simgrid) packages+=(libsimgrid-dev libhdf5-dev) ;;
    *) echo "usage: $0 [plot] [tests] [slurm] [lint] [wheel] [simgrid]" >&2 && exit 2 ;;
    esac
done

missing=()
if command -v dpkg-query >/dev/null; then
    for package in "${packages[@]}"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
fi
if ((${#missing[@]})); then
    echo "installing ${missing[*]}"
    as_root=(env DEBIAN_FRONTEND=noninteractive)
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    if ! { "${as_root[@]}" apt-get update -qq &&
        "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null; }; then
        echo "could not install them; ask an administrator to run: apt-get install ${missing[*]}" >&2
        exit 1
    fi
fi

if ((${#requirements[@]})); then
    [[ -x .venv/bin/pip ]] || python3 -m venv .venv
    .venv/bin/pip install -q --no-compile --disable-pip-version-check "${requirements[@]}"
fi
