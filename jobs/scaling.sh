#!/usr/bin/env bash
# A scaling study: runs one command at several rank counts, keeps the reports, and prints a table.
set -euo pipefail
here=$(dirname "$(realpath "$0")")

usage() {
    cat <<'TEXT'
Usage: scaling.sh strong|weak [-n "1 2 4"] [-o study.jsonl] VERB [ARGUMENTS]

  scaling.sh strong -n "1 2 4 8" kmeans points.h5 -k 100 --iterations 20 --repeat 3
  scaling.sh weak poisson --grid '4096x{512}' --top 1 --method jacobi --iterations 960

In a weak study, the numbers in braces grow with the rank count, and those of one argument share the
growth. Ranks start through srun within a SLURM job and through mpirun elsewhere; ANYRANK_LAUNCHER and
ANYRANK name other commands.
TEXT
}

refuse() {
    echo "scaling.sh: $1" >&2
    exit 2
}

kind=${1:-}
case $kind in
strong | weak) shift ;;
-h | --help) usage && exit ;;
*) usage >&2 && exit 2 ;;
esac
counts="1 2 4" study=$kind.jsonl
while getopts n:o: option; do
    case $option in
    n) counts=${OPTARG//,/ } ;;
    o) study=$OPTARG ;;
    *) exit 2 ;;
    esac
done
shift $((OPTIND - 1))
(($#)) || refuse "name a verb and its arguments"
[[ $counts =~ ^\ *([1-9][0-9]*\ *)+$ ]] || refuse "-n needs rank counts, as in -n \"1 2 4\""
scaled='^(.*)\{([0-9.eE+]+)\}(.*)$'
[[ $kind == strong || $* =~ $scaled ]] || refuse "a weak study needs a size in braces, as in n={1e6}"

usual=mpirun
[[ -z ${SLURM_JOB_ID:-} ]] || usual="srun --mpi=pmix --gpu-bind=none --wait=60"
# srun does not inherit the count of cores from sbatch.
[[ -z ${SLURM_CPUS_PER_TASK:-} ]] || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
read -ra launcher <<<"${ANYRANK_LAUNCHER:-$usual}"
anyrank=${ANYRANK:-$(command -v anyrank || echo "$here/../build/anyrank")}

grown() {
    local word=$1 braces=${1//[^\{]/} size
    while [[ $kind == weak && $word =~ $scaled ]]; do
        size=$(awk -v each="${BASH_REMATCH[2]}" -v n="$ranks" -v braces="${#braces}" \
            'BEGIN { printf "%.0f", each * n ^ (1 / braces) }')
        word=${BASH_REMATCH[1]}$size${BASH_REMATCH[3]}
    done
    echo "$word"
}

run() {
    "${launcher[@]}" -n "$ranks" "$anyrank" "${words[@]}" --json --quiet "$@"
}

note_failure() {
    status=$?
    echo "scaling.sh: the run on $ranks ranks failed" >&2
}

# An earlier study stays until this one is whole.
: >"$study.part"
status=0
for ranks in $counts; do
    words=()
    for word in "$@"; do
        [[ $word != *\{* ]] || word=$(grown "$word")
        words+=("$word")
    done
    echo "$ranks ranks: anyrank ${words[*]}" >&2
    report=$(run) || { note_failure; continue; }
    # A launcher that does not fit the MPI starts so many jobs of one rank each.
    found=$(grep -o '"ranks": [0-9]*' <<<"$report" | cut -d' ' -f2 | paste -sd' ') || true
    [[ $found == "$ranks" ]] ||
        refuse "asked for one job of $ranks ranks, but the reports say: ${found:-nothing}; does '${launcher[*]}' belong to anyrank's MPI?"
    # A profile waits for the GPU at every phase, so it gets a run of its own.
    profiled=$(run --profile) || { note_failure; continue; }
    printf '%s\n' "$report" "$profiled" | python3 -c '
import json, sys
timed, profiled = map(json.loads, sys.stdin)
print(json.dumps(timed | {"profile": profiled["profile"]}))' >>"$study.part"
done
if ((status)); then
    echo "scaling.sh: the reports of the other runs are in $study.part" >&2
    [[ ! -s $study.part ]] || python3 "$here/scaling_table.py" "$study.part"
    exit "$status"
fi
mv "$study.part" "$study"
python3 "$here/scaling_table.py" "$study"
