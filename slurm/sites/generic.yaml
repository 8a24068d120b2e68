# Any Slurm cluster: one node of the default partition, with the settings in sweep.sbatch.
# For your own, copy a profile to ~/.config/ppo/sites/NAME.yaml.
sbatch: []
setup: []
