#!/usr/bin/env bash
# A run that outlasts the time limit. Five minutes before it, the run writes a checkpoint and the
# job goes back into the queue, until it is done.
#   sbatch jobs/long.sbatch poisson --rhs source.h5 --method jacobi --max-iter 1e9 -o u.h5
# Where MPI was built without PMIx, set ANYRANK_LAUNCHER=mpirun.
#SBATCH --job-name=anyrank
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -uo pipefail

read -ra launcher <<<"${ANYRANK_LAUNCHER:-srun --mpi=pmix --gpu-bind=none --wait=60}"
checkpoint=anyrank-$SLURM_JOB_ID.checkpoint.h5
"${launcher[@]}" anyrank "$@" --checkpoint "$checkpoint" &
run=$!
trap 'signalled=1; kill -USR1 "$run"' USR1

# A signal ends the wait, but not yet the run.
signalled=1
while ((signalled)); do
    signalled=0
    wait "$run"
    status=$?
done
# Within a job MPICH's mpirun gives 0 for the 4 of an interrupted run, but only that leaves a file.
if ((status == 4 || status == 0)) && [[ -e $checkpoint ]]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
