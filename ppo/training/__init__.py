"""Fitting one trial. `ppo train` and a sweep share all of it."""
