"""The paper's models in Keras, for train_speed.py. Takes a folder with a job; prints a result."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf


class Project(keras.layers.Layer):
    """Analysis, weights, synthesis, on the basis as a matrix."""

    def __init__(self, basis: np.ndarray) -> None:
        super().__init__()
        self.basis = tf.constant(basis, self.compute_dtype)

    def call(self, signal: Any, weights: Any) -> Any:
        return tf.matmul(weights * tf.matmul(signal, self.basis), self.basis, transpose_b=True)


class Clock(keras.callbacks.Callback):
    def __init__(self) -> None:
        super().__init__()
        self.ends: list[float] = []

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.ends.append(time.perf_counter())


def build(job: dict[str, Any], basis: np.ndarray) -> keras.Model:
    signal = hidden = keras.Input((job["widths"][0],))
    activations = ["relu"] * (len(job["widths"]) - 2) + ["sigmoid" if job["on_basis"] else None]
    for width, activation in zip(job["widths"][1:], activations, strict=True):
        hidden = keras.layers.Dense(width, activation, kernel_regularizer=keras.regularizers.L2(job["l2"]))(hidden)
    output = Project(basis)(signal, hidden) if job["on_basis"] else hidden
    return keras.Model(signal, keras.layers.Identity(dtype="float32")(output))


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text())
    arrays = np.load(folder / "arrays.npz")
    tf.config.threading.set_intra_op_parallelism_threads(job["threads"])
    keras.mixed_precision.set_global_policy({"fp32": "float32", "bf16": "mixed_bfloat16"}[job["precision"]])
    keras.utils.set_random_seed(0)
    windows = tf.constant(arrays["train"])

    def with_outliers(index: Any) -> tuple[Any, Any]:
        clean = tf.gather(windows, index)
        return clean * tf.random.uniform(tf.shape(clean), 1, 2), clean

    order = tf.data.Dataset.range(len(windows)).shuffle(len(windows)).batch(job["batch_size"])
    validation = tf.data.Dataset.from_tensor_slices((arrays["noisy"], arrays["clean"])).batch(job["batch_size"])
    model, clock = build(job, arrays["basis"]), Clock()
    model.compile(keras.optimizers.Adam(job["learning_rate"]), "mse", metrics=["mse"], jit_compile=job["compile"])
    keep_best = keras.callbacks.EarlyStopping("val_mse", patience=job["epochs"], mode="min", restore_best_weights=True)
    history = model.fit(
        order.map(with_outliers).prefetch(2),
        validation_data=validation.cache(),
        epochs=job["epochs"],
        callbacks=[keep_best, clock],
        verbose=0,
    )
    print(json.dumps({"ends": clock.ends, "val_mse": min(history.history["val_mse"])}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
