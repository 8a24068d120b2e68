# Trains the shipped filter `speech-live`, on what workflows/speech_data.py writes.
# docs/filters.md has the steps.
data: {rate_hz: 16000, window: 2048, held_out: 0.04}
noises: [{kind: recorded, path: speech-noise.npy, snr_db: [-5, 18]}]
models: [speech-live]
baselines: false
training: {minutes: 34, checkpoint_seconds: 60}
resources: {cpus: 1}
