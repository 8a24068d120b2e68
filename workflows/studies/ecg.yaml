# Trains the shipped filter `ecg`, on what workflows/ecg_data.py writes. docs/filters.md has the steps.
data: {rate_hz: 360, window: 360, axis: 1, held_out: 0.04}
noises: [{kind: recorded, path: ecg-noise.npy, snr_db: [-10, 20]}]
models: [ecg]
baselines: false
training: {minutes: 58, checkpoint_seconds: 60}
resources: {cpus: 1}
