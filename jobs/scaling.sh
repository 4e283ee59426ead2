#!/usr/bin/env bash
# A scaling study: runs one command at several rank counts, keeps the reports, and prints a table.
set -euo pipefail
here=$(dirname "$(realpath "$0")")

usage() {
    cat <<'TEXT'
Usage: scaling.sh strong|weak [-n "1 2 4"] [-o study.jsonl] VERB [ARGUMENTS]

  scaling.sh strong -n "1 2 4 8" kmeans points.h5 -k 100 --iterations 20 --repeat 3
  scaling.sh weak poisson --grid '4096x{512}' --top 1 --method jacobi --iterations 960

In a weak study, a number in braces is multiplied by the rank count. Ranks start through srun within
a SLURM job and through mpirun elsewhere; ANYRANK_LAUNCHER and ANYRANK name other commands.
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

# An earlier study stays until this one is whole.
: >"$study.part"
for ranks in $counts; do
    words=()
    for word in "$@"; do
        while [[ $kind == weak && $word =~ $scaled ]]; do
            size=$(awk -v each="${BASH_REMATCH[2]}" -v n="$ranks" 'BEGIN { printf "%.0f", each * n }')
            word=${BASH_REMATCH[1]}$size${BASH_REMATCH[3]}
        done
        words+=("$word")
    done
    echo "$ranks ranks: anyrank ${words[*]}" >&2
    report=$("${launcher[@]}" -n "$ranks" "$anyrank" "${words[@]}" --json --profile --quiet) || {
        status=$?
        echo "scaling.sh: the run on $ranks ranks failed; the reports so far are in $study.part" >&2
        exit "$status"
    }
    # A launcher that does not fit the MPI starts so many jobs of one rank each.
    found=$(grep -o '"ranks": [0-9]*' <<<"$report" | cut -d' ' -f2 | paste -sd' ') || true
    [[ $found == "$ranks" ]] ||
        refuse "asked for one job of $ranks ranks, but the reports say: ${found:-nothing}; does '${launcher[*]}' belong to anyrank's MPI?"
    echo "$report" >>"$study.part"
done
mv "$study.part" "$study"
python3 "$here/scaling_table.py" "$study"
