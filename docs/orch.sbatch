#!/usr/bin/env bash
# sbatch orch.sbatch SPEC [FLAGS], from an environment where `orch` is on the PATH.
#SBATCH --job-name=orch
#SBATCH --nodes=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120

orch run "$@" &
run=$!
trap 'kill -TERM $run; wait $run; scontrol requeue "$SLURM_JOB_ID"; exit' USR1
wait $run
