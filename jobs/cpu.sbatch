#!/usr/bin/env bash
# CPU threads only. One rank for each socket keeps a rank's memory near its cores.
#   sbatch --nodes=4 --cpus-per-task=32 jobs/cpu.sbatch poisson --grid 4097x4097 --top 1 -o u.h5
# Where MPI was built without PMIx, set ANYRANK_LAUNCHER="mpirun --bind-to none".
# ANYRANK names another command.
#SBATCH --job-name=anyrank
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=8
#SBATCH --time=00:30:00
set -euo pipefail

# srun does not inherit the count of cores from sbatch.
export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
read -ra launcher <<<"${ANYRANK_LAUNCHER:-srun --mpi=pmix --wait=60}"
"${launcher[@]}" "${ANYRANK:-anyrank}" "$@" --backend cpu --threads "$SLURM_CPUS_PER_TASK"
