"""The scikit-learn transformer."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ppo.data.dataset import Dataset
from ppo.data.sources import Recording
from ppo.data.store import write_dataset
from ppo.errors import PpoError
from ppo.inference import arrays, model_file
from ppo.inference.filter import check_strength
from ppo.plugins import is_plugin
from ppo.study import Study, parse_study
from ppo.study.schema import NOISES, NOISES_AT_AN_SNR
from ppo.training.in_memory import learn, minutes_for


class Denoiser(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Learns a filter from the rows of X, and applies it. Time is the last axis.

    Parameters
    ----------
    noise : What to add to clean rows: a kind such as "white", "pink" or "hum", the path of noise recordings, or a
        plugin. "noisy-only" if the rows are already noisy and there are no clean ones.
    snr : In decibels, one number or a range. Ignored for noises that have their own level.
    model : "default", "fast", or any other model of a study.
    epochs, minutes : Training ends at whichever comes first. With neither, the time follows the size of the data.
        Only a fit by `epochs` repeats exactly.
    rate : In hertz. Needed for hum and recorded noise; stored with the filter.
    window : The length of a training example. Left out, it follows the data.
    strength : From 0, which returns the input, to 1.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> clean = np.sin(random.uniform(0.05, 0.2, (12, 1)) * np.arange(512))
    >>> noisy = clean + random.normal(0, 0.4, clean.shape)
    >>> denoiser = Denoiser(noise="white", snr=(0, 10), model="wiener").fit(clean)
    >>> denoiser.transform(noisy).shape
    (12, 512)
    >>> denoiser.score(noisy, clean) > 10  # The input's SNR is 5 dB.
    True
    """

    def __init__(
        self,
        noise: str | Path = "white",
        snr: float | tuple[float, float] = (0, 10),
        *,
        model: str = "default",
        epochs: int | None = None,
        minutes: float | None = None,
        rate: float | None = None,
        window: int | None = None,
        strength: float = 1.0,
        seed: int = 0,
    ) -> None:
        self.noise = noise
        self.snr = snr
        self.model = model
        self.epochs = epochs
        self.minutes = minutes
        self.rate = rate
        self.window = window
        self.strength = strength
        self.seed = seed

    def fit(self, X: Any, y: Any = None, groups: Sequence[Any] | None = None) -> Self:
        """Learn from clean rows X; or from noisy X and clean y of the same shape. Class labels in y are ignored.

        Rows that share one of `groups`, such as a person, are never split between training and validation.
        """
        check_strength(self.strength)
        rows, clean = self._rows(X), self._clean(X, y)
        if clean is None or self.noise == "noisy-only":
            recordings, noise = self._recordings(rows, None, groups), self._noise()
        else:
            recordings, noise = self._recordings(clean, rows, groups), {"kind": "pairs", "path": "memory"}
        self.filter_ = learn(recordings, self._study(noise, rows.size))
        self.paired_ = noise["kind"] == "pairs"
        self.n_features_in_ = rows.shape[1]
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.array(X.columns, dtype=object)
        return self

    def transform(self, X: Any) -> Any:
        """Denoise each row, of any length."""
        check_is_fitted(self)
        result = self.filter_(
            X, strength=self.strength, axis=-1 if np.shape(X)[-1:] == (self.n_features_in_,) else None
        )
        return np.asarray(result) if isinstance(result, list) else result

    def score(self, X: Any, y: Any = None) -> float:
        """The output SNR in decibels: on noisy X against clean y, or else on X with this denoiser's own noise added.

        With "noisy-only" and no y, it ranks models rightly but is not the true SNR.
        """
        check_is_fitted(self)
        if (clean := self._clean(X, y)) is not None:
            return _snr_db([(self._rows(self.transform(X)), clean)])
        if self.paired_:
            raise PpoError("this denoiser learnt from pairs, so score needs the clean signals as y")
        rows = self._rows(X)
        study = self._study(self._noise(), rows.size)
        with tempfile.TemporaryDirectory(prefix="ppo-") as folder:
            store = Path(folder) / "dataset.h5"
            write_dataset(study, self._recordings(rows, None, None), store, evaluation_only=True)
            pairs = [
                [(side * batch.scale + batch.center).numpy() for side in (batch.noisy, batch.clean)]
                for batch in Dataset(store).frozen(study.conditions[0], "evaluation")
            ]
        return _snr_db([(self.filter_(noisy, strength=self.strength, axis=-1), clean) for noisy, clean in pairs])

    def save(self, path: str | Path) -> None:
        """Write a model file, for `ppo.load` and `ppo denoise --filter`."""
        check_is_fitted(self)
        learnt = self.filter_
        model_file.save(path, learnt.model, scaler=learnt.scaler, rate_hz=learnt.rate_hz, provenance=learnt.provenance)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.non_deterministic = self.epochs is None or self.minutes is not None
        return tags

    def _rows(self, signals: Any) -> np.ndarray:
        tensor = arrays.as_tensor(signals).detach().cpu()
        if arrays.looks_swapped(tensor.shape) and tensor.shape[-1] != self.window:
            raise PpoError(f"X has shape {tuple(tensor.shape)}, but time must be its last axis: transpose it")
        return tensor.reshape(-1, tensor.shape[-1]).double().numpy()

    def _clean(self, X: Any, y: Any) -> np.ndarray | None:
        """y if it holds signals; None if it holds the labels that a Pipeline passes to every step."""
        if y is None or np.ndim(y) < np.ndim(X) or np.shape(y)[-1] <= np.shape(X)[-1] / 2:
            return None
        if np.shape(y) != np.shape(X):
            raise PpoError(f"X has shape {np.shape(X)} and y {np.shape(y)}: noisy and clean signals must match")
        # Labels for each sample have the shape of X, but are a few whole numbers beside real ones.
        kind, real = np.asarray(y).dtype.kind, np.asarray(X).dtype.kind not in "iu"
        labels = kind in "bUO" or (real and kind in "iu" and len(np.unique(y)) <= 16)
        return None if labels else self._rows(y)

    def _recordings(self, rows: np.ndarray, noisy: np.ndarray | None, groups: Sequence[Any] | None) -> list[Recording]:
        names = [f"row {index}" for index in range(len(rows))]
        if groups is not None and len(groups) != len(rows):
            raise PpoError(f"there are {len(groups)} groups for {len(rows)} rows: give one for each row")
        return [
            Recording(rows[index], names[index], str(group), self.rate, None if noisy is None else noisy[index])
            for index, group in enumerate(names if groups is None else groups)
        ]

    def _noise(self) -> dict[str, Any]:
        if self.noise == "pairs":
            raise PpoError("pairs need the clean signals as y, in the shape of X")
        kind = str(self.noise)
        like_a_path = isinstance(self.noise, Path) or (not is_plugin(kind) and ("/" in kind or "." in kind))
        if like_a_path or (kind not in NOISES and Path(kind).exists()):
            return {"kind": "recorded", "path": Path(kind).absolute(), "snr_db": self._snr()}
        return {"kind": kind, "snr_db": self._snr() if kind in NOISES_AT_AN_SNR or kind not in NOISES else None}

    def _snr(self) -> Any:
        return np.asarray(self.snr).tolist()

    def _study(self, noise: dict[str, Any], samples: int) -> Study:
        minutes = minutes_for(samples) if self.epochs is None and self.minutes is None else self.minutes
        return parse_study(
            {
                "name": "denoiser",
                "seed": self.seed,
                "data": {"rate_hz": self.rate, "window": self.window},
                "noises": [noise],
                "models": [self.model],
                "baselines": False,
                "training": {"epochs": self.epochs, "minutes": minutes},
            }
        )


def _snr_db(pairs: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """Of (estimate, clean) pairs. An offset is not counted as signal, nor a gap as error."""
    signal = sum(np.nansum((clean - np.nanmean(clean, axis=-1, keepdims=True)) ** 2) for _, clean in pairs)
    error = sum(np.nansum((estimate - clean) ** 2) for estimate, clean in pairs)
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(signal / error))
