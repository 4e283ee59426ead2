#!/usr/bin/env bash
# A whole scaling study on GPUs, with its table and its picture. The arguments are scaling.sh's, but
# for -o; without -n, the rank counts double up to the job's.
#   sbatch --nodes=4 jobs/scaling.sbatch strong kmeans points.h5 -k 100 --iterations 20 --repeat 3
# Add --backend cpu for a study without GPUs. ANYRANK_LAUNCHER and ANYRANK name other commands.
#SBATCH --job-name=anyrank-scaling
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=01:00:00
set -euo pipefail

# SLURM runs a copy of this script, but knows where the original lies.
original=$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=\(.*\.sbatch\).*/\1/p')
kind=$1 study=$1-$SLURM_JOB_ID.jsonl counts=$SLURM_NTASKS
shift
for ((ranks = SLURM_NTASKS / 2; ranks >= 1; ranks /= 2)); do counts="$ranks $counts"; done
[[ $1 != -n ]] || { counts=$2 && shift 2; }

"$(dirname "$original")/scaling.sh" "$kind" -n "$counts" -o "$study" "$1" --backend gpu "${@:2}"
anyrank-plot "$study"
echo "drew ${study%.jsonl}.png"
