#!/usr/bin/env bash
# One rank for each GPU, on one node or many. Match the two counts of 4 to your nodes.
#   sbatch --nodes=2 jobs/gpu.sbatch kmeans points.h5 -k 100 -o clusters.h5
# Where MPI was built without PMIx, set ANYRANK_LAUNCHER=mpirun. ANYRANK names another command.
#SBATCH --job-name=anyrank
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=00:30:00
set -euo pipefail

# The cores read files. srun does not inherit their count from sbatch.
export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
# Every rank sees all of its node's GPUs and takes its own; hiding the others would stop direct
# copies between them. --wait ends the job if one rank is killed.
read -ra launcher <<<"${ANYRANK_LAUNCHER:-srun --mpi=pmix --gpu-bind=none --wait=60}"
"${launcher[@]}" "${ANYRANK:-anyrank}" "$@" --backend gpu
