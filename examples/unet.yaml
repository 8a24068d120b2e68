# Two U-Nets of unet.py against the small built-in model and the classical filters.
noises: {kind: white, snr_db: [0, 10]}
models:
  - fast
  - {name: "unet.py:UNet", options: {width: [8, 16]}, learning_rates: 0.01}
  - "unet.py:LitUNet"
training: {minutes: 1}
