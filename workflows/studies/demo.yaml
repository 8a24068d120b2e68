# What `ppo demo` runs: the paper's three kinds of model, small, beside the fast one and the classical filters.
data: {window: 512}
noises: [{kind: white, snr_db: 5}]
models: [fast, po, ppo1, dae1]
learning_rates: [3.0e-3, 1.0e-2]
training: {minutes: 0.25}
