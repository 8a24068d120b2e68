# Trains the shipped filter `general`, on the signals of workflows/general_signals.py. docs/general.md has the steps.
data: {window: 16384, axis: 1, rate_hz: 1}
noises: [{kind: white, snr_db: [-6, 32]}]
models: [general]
baselines: false
training: {minutes: 112, checkpoint_seconds: 60}
resources: {cpus: 1}
