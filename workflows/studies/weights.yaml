# Do the learned weights match the ideal ones? workflows/weights_study.py makes the data and runs this.
data: {window: 256}
noises: [{kind: white, snr_db: 0}]
models: [ppo1, ppo3, default]
baselines: false
learning_rates: [1.0e-2]  # for all three, better on validation than 2.0e-3
training: {minutes: 0.6}
