#!/usr/bin/env bash
# A GPU run that outlasts the time limit. Five minutes before it, the run writes a checkpoint and
# the job goes back into the queue, until it is done. Add --backend cpu for a run without GPUs.
#   sbatch jobs/long.sbatch poisson --rhs source.h5 --method jacobi --max-iter 1e9 -o u.h5
# Where MPI was built without PMIx, set ANYRANK_LAUNCHER=mpirun. ANYRANK names another command.
#SBATCH --job-name=anyrank
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -uo pipefail

# A run that is still starting or reading when it is warned cannot stop in time by itself. It has
# nothing new to save either, so it is ended after this many seconds.
grace=${ANYRANK_GRACE:-200}
run='' timer='' warned=0
warn() {
    woken=1 warned=1
    [[ -n $run && -z $timer ]] || return 0
    kill -USR1 "$run"
    (sleep "$grace" && kill "$run") &
    timer=$!
}
trap warn USR1

# srun does not inherit the count of cores from sbatch.
export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
read -ra launcher <<<"${ANYRANK_LAUNCHER:-srun --mpi=pmix --gpu-bind=none --wait=60}"
checkpoint=anyrank-$SLURM_JOB_ID.checkpoint.h5
saved() { stat -c %y "$checkpoint" 2>/dev/null; }
saved_before=$(saved)
"${launcher[@]}" "${ANYRANK:-anyrank}" "$1" --backend gpu "${@:2}" --checkpoint "$checkpoint" &
run=$!
((warned == 0)) || warn

# A signal ends the wait, but not yet the run.
woken=1
while ((woken)); do
    woken=0
    wait "$run"
    status=$?
done
[[ -z $timer ]] || kill "$timer" 2>/dev/null

# Within a job MPICH's mpirun gives 0 for the 4 of an interrupted run, but only that leaves a file.
idle=$checkpoint.idle
if ((status == 4 || status == 0)) && [[ -e $checkpoint ]]; then
    rm -f "$idle"
    scontrol requeue "$SLURM_JOB_ID"
elif ((warned && status != 0 && status != 2 && status != 3)); then
    # The warning itself ended the run. That may be chance once, but twice in a row with nothing
    # saved means that the time limit is too short to get started.
    if [[ $(saved) != "$saved_before" ]]; then
        rm -f "$idle"
    elif [[ -e $idle ]]; then
        echo "long.sbatch: the time ran out twice before the first iteration; raise --time" >&2
        rm "$idle"
        exit "$status"
    else
        touch "$idle"
    fi
    scontrol requeue "$SLURM_JOB_ID"
else
    rm -f "$idle"
fi
exit "$status"
