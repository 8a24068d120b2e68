# What `ppo demo` runs: the paper's three kinds of model, small, beside the fast one and the classical filters.
data: {window: 256}
noises: [{kind: white, snr_db: 5}]
models: [fast, po, ppo2, dae1]
learning_rates: [3.0e-3, 1.0e-2]
# The minutes are a limit for slow machines.
training: {epochs: 40, minutes: 0.7}
