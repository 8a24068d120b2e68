"""Where the filters, studies, batch scripts and manifests are, in a wheel and in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "share" if (_PACKAGE / "share").is_dir() else _PACKAGE.parent

_NAMES = ("general", "ecg", "speech", "ecg-live", "speech-live")
FILTERS = {name: _PACKAGE / "filters" / f"{name}.safetensors" for name in _NAMES}
"""By the names that `ppo.load` and `--filter` take."""
USUAL_RATES_HZ = {
    FILTERS["ecg"]: (100, 20_000),
    FILTERS["speech"]: (8_000, 384_000),
    FILTERS["ecg-live"]: (120, 20_000),
    FILTERS["speech-live"]: (8_000, 384_000),
}
"""Of the filters that were trained on recordings, and so at one rate."""
CARDS = _PACKAGE / "filters" / "cards.yaml"
STUDIES = _ROOT / "workflows" / "studies"
SLURM = _ROOT / "slurm"
MANIFESTS = _ROOT / "data_manifests"
