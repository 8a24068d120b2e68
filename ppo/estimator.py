"""The scikit-learn transformer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ppo.data.cleanliness import notes_on_clean_data
from ppo.data.frozen import frozen_set
from ppo.data.objectives import objective_for
from ppo.data.signal import Signal
from ppo.data.store import in_memory
from ppo.errors import PpoError, warn
from ppo.inference import arrays
from ppo.inference.filter import check_strength
from ppo.plugins import is_plugin
from ppo.scores import mean_snr_db
from ppo.study import Study, build_model, channels_for, parse_study
from ppo.study.contenders import name_of
from ppo.study.noise import NOISES, NOISES_AT_AN_SNR
from ppo.training.budget import minutes_for
from ppo.training.fit import fit, seeded

_MOST_CLASSES = 16


class Denoiser(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """A scikit-learn transformer that learns a filter from the rows of X, and applies it. Time is the last axis.

    Parameters
    ----------
    noise : What to add to clean rows: a kind such as "white", "pink" or "hum", the path of noise recordings, or a
        plugin. "noisy-only" if the rows are already noisy and there are no clean ones.
    snr : In decibels, one number or a range. Ignored for noises that have their own level.
    model : "default", "fast", or any other model of a study.
    start : The filter that the default model starts from: "ecg", "speech", "general" or a path. With "auto" it is a
        shipped filter where validation favours one, and with None there is none.
    channels : For X of (recordings, channels, time): "joint" or "apart". With None, validation chooses.
    latency : In milliseconds. With it the filter is live: it looks no further ahead, and `filter_.live()` takes blocks.
    epochs, minutes : Training ends at whichever comes first. With neither, the time follows the size of the data, from
        10 seconds to 2 minutes. Only a fit by `epochs` repeats exactly.
    rate : In hertz. Needed for hum, recorded noise and a latency; stored with the filter.
    window : The length of a training example, in samples. Left out, it follows the data.
    strength : From 0, which returns the input, to 1.
    seed : For the split, the noise and the first weights.

    Attributes
    ----------
    filter_ : The fitted `Filter`.
    notes_ : What the fit left out of the data, where it started, and what the filter does to offsets and channels.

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
        start: str | Path | None = "auto",
        channels: str | None = None,
        latency: float | None = None,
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
        self.start = start
        self.channels = channels
        self.latency = latency
        self.epochs = epochs
        self.minutes = minutes
        self.rate = rate
        self.window = window
        self.strength = strength
        self.seed = seed

    def fit(self, X: Any, y: Any = None, groups: Sequence[Any] | None = None) -> Self:
        """Learn from clean X, or from noisy X and clean y of the same shape. Class labels in y are ignored.

        X is (recordings, time) or (recordings, channels, time). Recordings that share one of `groups`, such as a
        person, are never split between training and validation.
        """
        check_strength(self.strength)
        if not isinstance(self.model, str | dict):
            raise PpoError("`model` is a name, such as 'fast': to train a model object, use ppo.fit")
        given, clean = self._batch(X), self._clean(X, y)
        self.paired_ = clean is not None and self.noise != "noisy-only"
        if groups is not None and len(groups) == given[..., 0].size:  # a group for each channel
            given, clean = _rows(given), None if clean is None else _rows(clean)
        signal = Signal(
            clean if self.paired_ else given, self.rate, noisy=given if self.paired_ else None, groups=groups
        )
        study = self._study({"kind": "pairs", "path": "memory"} if self.paired_ else self._noise(), given.size)
        if study.spaces[0].size > 1:
            raise PpoError("a Denoiser takes one value for each of its model's settings: to sweep them, use a study")
        trial, dataset = study.grid()[0], in_memory([signal], study.data, study.seed)
        with seeded(study.seed):
            model = build_model(trial.model, dataset.window, "level", dataset.channels, study.data.channels == "auto")
        training: dict[str, Any] = dict(study.training_of(trial), learning_rate=trial.learning_rate, seed=study.seed)
        self.filter_ = fit(model, dataset, objective_for(study.noises[0]), start=trial.model.start, **training)
        self.filter_.provenance |= {"trial": trial.model_dump(mode="json"), "study": study.model_dump(mode="json")}
        self.notes_ = [*dataset.summary.notes, *self.filter_.notes]
        for note in notes_on_clean_data(dataset) if study.noises[0].has_clean else ():
            self.notes_.append(note)
            warn(note)
        self.n_features_in_ = signal.length
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.array(X.columns, dtype=object)
        return self

    def transform(self, X: Any) -> Any:
        """Denoise each row, of any length. The result has the shape and the units of X."""
        check_is_fitted(self)
        axis = -1 if np.shape(X)[-1:] == (self.n_features_in_,) else None
        result = self.filter_(X, strength=self.strength, axis=axis, relations=np.ndim(X) > 2)
        return np.asarray(result) if isinstance(result, list) else result

    def score(self, X: Any, y: Any = None) -> float:
        """The output SNR in decibels, averaged over the rows: on noisy X against clean y, or on X with noise added.

        With "noisy-only" and no y, it ranks models rightly but is not the true SNR.
        """
        check_is_fitted(self)
        if (clean := self._clean(X, y)) is not None:
            return _mean_snr_db([(self._batch(self.transform(X)), clean)])
        if self.paired_:
            raise PpoError("this denoiser learnt from pairs, so score needs the clean signals as y")
        signal = Signal(self._batch(X), self.rate)
        study = self._study(self._noise(), signal.samples.size)
        dataset = in_memory([signal], study.data, study.seed, held_out=())
        pairs = []
        for batch in frozen_set(dataset, objective_for(study.noises[0]), "level", "evaluation"):
            noisy, clean = (batch.in_own_units(side).numpy() for side in (batch.noisy, batch.clean))
            pairs.append((self.filter_(noisy, strength=self.strength, axis=-1), clean))
        return _mean_snr_db(pairs)

    def save(self, path: str | Path) -> None:
        """Write a model file, for `ppo.load` and `ppo denoise --filter`."""
        check_is_fitted(self)
        self.filter_.save(path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.non_deterministic = self.epochs is None or self.minutes is not None
        return tags

    def _batch(self, signals: Any) -> np.ndarray:
        """(batch, channels, time)."""
        tensor = arrays.as_tensor(signals).detach().cpu()
        if arrays.looks_swapped(tensor.shape) and tensor.shape[-1] != self.window:
            raise PpoError(f"X has shape {tuple(tensor.shape)}, but time must be its last axis: transpose it")
        return tensor.reshape(len(tensor) if tensor.ndim > 1 else 1, -1, tensor.shape[-1]).double().numpy()

    def _clean(self, X: Any, y: Any) -> np.ndarray | None:
        """y if it holds signals; None if it holds the labels or targets that a Pipeline passes to every step."""
        if y is None:
            return None
        ours, theirs = np.shape(X), np.shape(y)
        if theirs != ours:
            # Labels and targets have an entry for each row, and far fewer values than the row has samples.
            if len(ours) > 1 and theirs[:1] == ours[:1] and (len(theirs) == 1 or theirs[-1] <= ours[-1] / 2):
                return None
            hint = ": transpose y" if theirs[::-1] == ours else ""
            raise PpoError(f"X has shape {ours} and y {theirs}, but noisy and clean signals must match{hint}")
        kind, real = np.asarray(y).dtype.kind, np.asarray(X).dtype.kind not in "iu"
        if kind in "bUO" or (real and kind in "iu" and len(np.unique(y)) <= _MOST_CLASSES and not _is_in(y, X)):
            warn("y has the shape of X, but is taken for class labels and ignored: pass clean signals as floats")
            return None
        return self._batch(y)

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
        model = self.model if isinstance(self.model, dict) else {"name": self.model}
        if self.start != "auto" and (self.start or model == {"name": "default"}):
            model = model | {"from": str(self.start or "none")}
        if self.latency is not None:
            model = model | {"latency": np.asarray(self.latency).tolist()}
        channels = channels_for(self.channels, name_of(model), noise["kind"] == "noisy-only")
        return parse_study(
            {
                "name": "denoiser",
                "seed": self.seed,
                "data": {"rate_hz": self.rate, "window": self.window, "channels": channels},
                "noises": [noise],
                "models": [model],
                "baselines": False,
                "training": {"epochs": self.epochs, "minutes": minutes},
            }
        )


def _is_in(levels: Any, noisy: Any) -> bool:
    """Whether a few whole numbers are a clean signal, such as a bit stream: the noisy one follows them one to one."""
    centred = np.asarray(levels) - np.mean(levels)
    return bool(abs(np.nansum(centred * np.asarray(noisy)) - np.sum(centred**2)) < 0.15 * np.sum(centred**2))


def _rows(batch: np.ndarray) -> np.ndarray:
    return batch.reshape(-1, 1, batch.shape[-1])


def _mean_snr_db(pairs: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """Of (estimate, clean) pairs. An offset is not counted as signal, nor a gap as error."""
    signal, error = [], []
    for estimate, clean in pairs:
        known = np.ma.masked_invalid(clean)
        signal.append(((known - known.mean(-1, keepdims=True)) ** 2).filled(0).sum(-1).ravel())
        error.append(np.nansum((estimate - clean) ** 2, axis=-1).ravel())
    return mean_snr_db(np.concatenate(signal), np.concatenate(error))
