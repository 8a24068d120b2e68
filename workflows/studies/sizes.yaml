# The default model's depth, width and learning rate. Every size gets the same number of steps.
noises: [{kind: pink, snr_db: [0, 10]}]
models: [{name: default, depth: [2, 4], width: [24, 48]}]
learning_rates: [5.0e-3, 1.5e-2]
training: {epochs: 5}
