"""The noises of a study, and the conditions that they make with its scalings."""

from pathlib import Path
from typing import Any, Self

from pydantic import field_validator, model_validator

from ppo.errors import unknown
from ppo.plugins import is_plugin
from ppo.settings import Option, Scaling, Strict
from ppo.study.fields import Decibels, short, slug

GENERATED_NOISES = ("white", "pink", "brown", "blue", "hum", "impulses")
"""These may be summed, as in `hum+pink`."""
NOISES_AT_AN_SNR = (*GENERATED_NOISES, "recorded")
NOISES = ("clean", "shuffle", "outliers", *NOISES_AT_AN_SNR, "pairs", "noisy-only")
DEFAULT_SNR_DB = (0.0, 20.0)
_NOISE_WORDS = {
    "clean": "No noise",
    "shuffle": "Another signal added (shuffle)",
    "outliers": "A random gain on each sample (outliers)",
    "hum": "Mains hum",
    "impulses": "Impulses",
    "pairs": "Noisy and clean pairs",
    "noisy-only": "Noisy recordings only",
}


class NoiseSpec(Strict):
    shorthand = "kind"

    kind: str
    snr_db: tuple[Decibels, Decibels] | None = None
    """Against the power of the whole recording; drawn uniformly between the two."""
    path: Path | None = None
    """The noise recordings (`recorded`), the noisy partners (`pairs`), or a noise-only clip (`noisy-only`)."""
    options: dict[str, Option] = {}

    @field_validator("snr_db", mode="before")
    @classmethod
    def _one_number_or_two(cls, value: Any) -> Any:
        ends = value.split(":") if isinstance(value, str) else [value] if isinstance(value, int | float) else value
        if isinstance(ends, list | tuple) and len(ends) > 2:
            raise ValueError("give one number, or the two ends of a range: for several levels, list a noise for each")
        return [*ends, *ends] if isinstance(ends, list | tuple) and len(ends) == 1 else ends

    @model_validator(mode="after")
    def _fits_the_kind(self) -> Self:
        for part in self.parts if len(self.parts) > 1 else ():
            if part not in GENERATED_NOISES:
                raise ValueError(f"in the sum {self.kind}: {unknown('noise', part, GENERATED_NOISES)}")
        if self.parts[0] not in NOISES and not is_plugin(self.kind):
            raise ValueError(unknown("noise", self.kind, NOISES))
        if self.snr_db and self.kind in NOISES and self.kind not in NOISES_AT_AN_SNR:
            raise ValueError(f"{self.kind} has its own level: leave the SNR out")
        if self.snr_db and self.snr_db[0] > self.snr_db[1]:
            raise ValueError("the SNR range must run from low to high")
        if self.kind in ("recorded", "pairs") and not self.path:
            raise ValueError(f"{self.kind} needs a path")
        if self.path and self.kind not in ("recorded", "pairs", "noisy-only"):
            raise ValueError(f"{self.kind} takes no path")
        if self.parts[0] in NOISES_AT_AN_SNR and not self.snr_db:
            object.__setattr__(self, "snr_db", DEFAULT_SNR_DB)  # so that records and labels state it
        return self

    @property
    def parts(self) -> list[str]:
        """The kinds in a sum such as `hum+pink`."""
        return [self.kind] if is_plugin(self.kind) else [part.strip() for part in self.kind.split("+")]

    @property
    def label(self) -> str:
        parts = [short(self.kind), *map(str, self.options.values())]
        if self.kind == "recorded" and self.path:
            parts.append(self.path.stem)
        if self.snr_db:
            parts.append("to".join(f"{end:g}" for end in dict.fromkeys(self.snr_db)) + "dB")
        return "-".join(parts)

    @property
    def has_clean(self) -> bool:
        """Whether the targets are clean signals, so that an error has a size of its own and not only a rank."""
        return self.kind != "noisy-only"

    @property
    def description(self) -> str:
        """In plain words, for a report.

        >>> NoiseSpec(kind="recorded", path=Path("muscle"), snr_db=(-6, 6)).description
        'Recorded noise (muscle) at -6 to 6 dB SNR'
        """
        details = [f"{name} {value}" for name, value in self.options.items()]
        if self.kind == "recorded" and self.path and self.path.stem.lower() != "noise":
            details.append(self.path.stem)
        first, *others = (_NOISE_WORDS.get(part) or f"{short(part).capitalize()} noise" for part in self.parts)
        words = " and ".join([first, *map(str.lower, others)])
        words += f" ({', '.join(details)})" if details else ""
        if self.snr_db:
            words += f" at {' to '.join(f'{end:g}' for end in dict.fromkeys(self.snr_db))} dB SNR"
        return words


class Condition(Strict):
    """One noise under one scaling: the models within it are scored on the same frozen sets."""

    noise: NoiseSpec
    scaling: Scaling = "level"

    @property
    def key(self) -> str:
        return slug(f"{self.noise.label}_{self.scaling}")

    @property
    def description(self) -> str:
        scalings = {"level": "", "standard": ", standard scaling", "minmax": ", min-max scaling"}
        return self.noise.description + scalings[self.scaling]
