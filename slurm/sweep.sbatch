#!/bin/bash
# sbatch [SBATCH OPTIONS] slurm/sweep.sbatch STUDY --data DATA -o RUN
#
# The sweep uses every node, core and GPU of the job, and requeues itself before the time limit.
#SBATCH --job-name=ppo
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -e
# With no environment active, use the one that `make` builds.
PATH=$PATH:$SLURM_SUBMIT_DIR/.venv/bin
exec ppo sweep "$@"
