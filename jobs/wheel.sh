#!/usr/bin/env bash
# Builds a self-contained wheel into dist/, on Debian or Ubuntu. It runs wherever the C library is at
# least as new as here, and has the GPU's code if nvcc is here. Arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."
build=$PWD/build-wheel
PATH=$PWD/.venv/bin:$PATH:/usr/local/cuda/bin

jobs/setup.sh wheel
# Later libraries of the family keep the binary interface of this one.
[[ -d $build/mpich ]] || pip install -q --disable-pip-version-check --target "$build/mpich" mpich==3.4.3
rm -rf "$build"/{plain,repaired,unpacked}
CMAKE_ARGS="-DANYRANK_PORTABLE=ON -DANYRANK_OWN_CARDS=OFF -Dmpich_headers=$build/mpich/include $*" \
    pip wheel -q --disable-pip-version-check --no-deps --no-build-isolation -C "build-dir=$build/objects" -w "$build/plain" .
auditwheel repair -w "$build/repaired" "$build"/plain/*.whl >"$build/auditwheel.log" 2>&1 ||
    { cat "$build/auditwheel.log" >&2 && exit 1; }

# The licences of the libraries that it carries, as files or within its own.
wheel unpack -d "$build/unpacked" "$build"/repaired/*.whl >/dev/null
licences=$(echo "$build"/unpacked/*/*.dist-info)/licenses
packages=(libhdf5-dev libtiff-dev libopenblas-pthread-dev librandom123-dev)
for library in "$build"/unpacked/*/anyrank.libs/*; do
    name=$(basename "$library" | sed -E 's/-[0-9a-f]{8}\././')
    packages+=("$(dpkg-query -S "*/$name" | sed -n '1s/:.*//p')")
done
for package in "${packages[@]}"; do cp "/usr/share/doc/$package/copyright" "$licences/$package.txt"; done
cp /usr/share/common-licenses/{Apache-2.0,GPL-3,LGPL-2,LGPL-2.1} "$licences"
if command -v nvcc >/dev/null; then
    echo "This package holds NVIDIA's CUDA runtime, under the CUDA Toolkit's End User License Agreement:" \
        "https://docs.nvidia.com/cuda/eula/" >"$licences/cuda-runtime.txt"
fi

mkdir -p dist
wheel pack -d dist "$build"/unpacked/*
