"""The run folder: what is in it, and what it says. Imports neither torch nor Ray."""
