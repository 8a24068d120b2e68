"""Sweeps: Ray Tune on one machine or across a Slurm allocation. The only package that imports Ray."""
