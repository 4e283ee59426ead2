#!/usr/bin/env bash
# Runs the command on ranks that SimGrid's SMPI simulates in one process, eight to a host. It
# installs SimGrid and builds for it in build-cluster first.
#   jobs/bench/simgrid.sh RANKS VERB ARGUMENTS... --backend cpu --threads 1
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
build=$root/build-cluster
ranks=${1:?usage: $0 RANKS VERB ARGUMENTS...}
shift

"$root/jobs/setup.sh" simgrid >&2
# CMake finds SMPI through pkg-config. A parallel HDF5 would bring a real MPI along.
mkdir -p "$build"
printf '%s\n' 'Name: SMPI' 'Description:' 'Version: 3' "Cflags: -I$root/jobs/bench/simgrid" 'Libs: -lsimgrid' >"$build/mpi-c.pc"
PKG_CONFIG_PATH=$build cmake -S "$root" -B "$build" -DMPI_SKIP_COMPILER_WRAPPER=ON -DHDF5_PREFER_PARALLEL=OFF \
    -DANYRANK_CUDA=OFF -DBUILD_TESTING=OFF >/dev/null
cmake --build "$build" -j "$(nproc)" --target anyrank >/dev/null
# SMPI loads a program as a shared library.
cc -shared -fPIC -D_GNU_SOURCE -DANYRANK_WITHOUT_MPI -I"$root/src/include" "$root"/src/cli/*.c -o "$build/simulated" \
    -L"$build" -Wl,-rpath,"$build" -lanyrank -ljansson -lsimgrid -lm

# Only counts are wanted, and SimGrid's models of contention would take hours.
cat >"$build/machine.xml" <<XML
<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <zone id="all" routing="None">$(seq -f '<host id="host%g" speed="1Gf" core="8"/>' 0 $((ranks / 8)))</zone>
</platform>
XML
for ((rank = 0; rank < ranks; rank++)); do echo "host$((rank / 8))"; done >"$build/hosts"

ulimit -n "$(ulimit -Hn)" # each rank may keep a trace open
ANYRANK_START_MPI=1 exec smpirun -np "$ranks" -platform "$build/machine.xml" -hostfile "$build/hosts" \
    --log=root.threshold:error --cfg=smpi/simulate-computation:no --cfg=smpi/allreduce:redbcast \
    --cfg=network/model:Constant --cfg=network/latency-factor:1 --cfg=smpi/send-is-detached-thresh:0 \
    --cfg=smpi/iprobe:4 --cfg=smpi/test:4 --cfg=smpi/grow-injected-times:no \
    --cfg=smpi/allgather:GB --cfg=contexts/stack-size:1024 "$build/simulated" "$@"
