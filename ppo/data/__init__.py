"""From recordings to batches: sources, windows, splits, scalers, noise and the stored data set."""
