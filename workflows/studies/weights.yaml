# Do the learned weights match the ideal ones? workflows/weights_study.py makes the data and runs this.
data: {window: 256}
noises: [{kind: white, snr_db: 0}]
models: [ppo1, ppo3, default]
baselines: false
learning_rates: [2.0e-3, 1.0e-2]
training: {minutes: 0.3}
