"""Do the learned weights match the ideal ones? The method and the figures are in docs/weights.md.

The signal is Gaussian, with power S in bands at known frequencies, and the noise is white, of power N. No filter at
all, linear or not, then has a lower mean squared error than Wiener's weights S / (S + N).
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from ppo.atomic import atomic
from ppo.data.dataset import Dataset
from ppo.data.frozen import frozen_set
from ppo.data.objectives import objective_for
from ppo.data.prepare import prepare_run
from ppo.data.signal import Signal
from ppo.errors import PpoError
from ppo.evaluation.plotting import BLUE, INK, RED, legend, panels, styled
from ppo.inference import model_file
from ppo.inference.filter import Filter
from ppo.models.ppo import PPO
from ppo.study import Study, load_study
from ppo.training.local import train_run

RATE_HZ = 1000.0
BANDS = {70.0: 16.0, 190.0: 4.0, 310.0: 1.0, 430.0: 1 / 3}
"""The relative power at each band's centre, in hertz."""
WIDTH_HZ = 12.0
RECORDINGS, SAMPLES = 100, 2**14
REFERENCE = "a PPO given the ideal weights"


def ideal_weights(frequency_hz: np.ndarray, snr_db: float) -> np.ndarray:
    power = signal_power(frequency_hz)
    return power / (power + 10 ** (-snr_db / 10))


def signal_power(frequency_hz: np.ndarray) -> np.ndarray:
    """With a mean of 1 over the whole band."""
    bands = sum(height * np.exp(-0.5 * ((frequency_hz - centre) / WIDTH_HZ) ** 2) for centre, height in BANDS.items())
    return bands * (RATE_HZ / 2) / (sum(BANDS.values()) * WIDTH_HZ * np.sqrt(2 * np.pi))


def filtered(signals: np.ndarray, gain: np.ndarray) -> np.ndarray:
    return np.fft.irfft(np.fft.rfft(signals) * gain, signals.shape[-1])


def recordings() -> Signal:
    white = np.random.default_rng(0).standard_normal((RECORDINGS, SAMPLES))
    signals = filtered(white, np.sqrt(signal_power(np.fft.rfftfreq(SAMPLES, 1 / RATE_HZ))))
    return Signal(signals, RATE_HZ, groups=range(RECORDINGS))


@dataclass(frozen=True)
class Finding:
    frequency_hz: np.ndarray
    ideal: np.ndarray
    applied: np.ndarray
    """The gain that the model applies on average: the cross-spectrum of output and input, over the input's power."""
    spread: np.ndarray
    """The 10th and 90th percentiles of its own weights, (2, frequencies)."""
    excess_db: float
    """Its error, over that of the ideal weights."""

    @property
    def gap(self) -> float:
        return float(np.sqrt(np.mean((self.applied - self.ideal) ** 2)))


def examine(loaded: Filter, noisy: torch.Tensor, clean: torch.Tensor, window: int, snr_db: float) -> Finding:
    """On whole recordings, (recordings, SAMPLES)."""
    output = loaded(noisy)
    before, after = (np.fft.rfft(signal.numpy().reshape(-1, window) * np.hanning(window)) for signal in (noisy, output))
    applied = (after * before.conj()).real.mean(0) / (np.abs(before) ** 2).mean(0)
    best = filtered(noisy.numpy(), ideal_weights(np.fft.rfftfreq(SAMPLES, 1 / RATE_HZ), snr_db))
    excess = np.mean((output - clean).numpy() ** 2) / np.mean((best - clean.numpy()) ** 2)
    frequency_hz = np.fft.rfftfreq(window, 1 / RATE_HZ)
    spread = np.percentile(loaded.weights(noisy).abs().numpy(), [10, 90], axis=(0, 2))
    return Finding(frequency_hz, ideal_weights(frequency_hz, snr_db), applied, spread, float(10 * np.log10(excess)))


def fixed(weights: np.ndarray) -> Filter:
    """A PPO that gives these weights, one for each frequency of its window, whatever its input."""
    model = PPO(window=2 * (len(weights) - 1)).requires_grad_(False)
    matrix, bias = model.parameters()
    matrix.zero_()
    bias.copy_(torch.from_numpy(weights).repeat_interleave(2).logit(1e-6))
    return Filter(model)


def run_study(study: Study, out: Path) -> dict[str, Finding]:
    run = prepare_run(study, [recordings()], out)
    train_run(run)
    (condition,) = study.conditions
    assert condition.noise.snr_db
    batches = list(frozen_set(Dataset(run.dataset), objective_for(condition.noise), "level", "evaluation"))
    noisy, clean = (torch.cat([getattr(batch, side)[:, 0] for batch in batches]) for side in ("noisy", "clean"))
    trials = {record.trial.model.label: record.trial for record in run.chosen()}
    window, snr_db = run.record.data.window, condition.noise.snr_db[0]
    learned = [space.label for space in study.spaces if space.model.learns and space.label in trials]
    filters = {label: model_file.load(run.trial(trials[label].id).model) for label in learned}
    filters[REFERENCE] = fixed(ideal_weights(np.fft.rfftfreq(window, 1 / RATE_HZ), snr_db))
    return {label: examine(loaded, noisy, clean, window, snr_db) for label, loaded in filters.items()}


def draw(findings: dict[str, Finding], path: Path) -> None:
    findings = {label: finding for label, finding in findings.items() if label != REFERENCE}
    with styled(), atomic(path) as partial:
        figure, grid = panels(list(findings), 2.6, sharey=True)
        for axes, finding in zip(grid, findings.values(), strict=True):
            own_hz = np.linspace(0, RATE_HZ / 2, finding.spread.shape[1])
            drawn = {
                "ideal weights": axes.plot(finding.frequency_hz, finding.ideal, color=INK, linewidth=1)[0],
                "gain applied": axes.plot(finding.frequency_hz, finding.applied, ".", color=RED, markersize=3)[0],
                "80% of the weights": axes.fill_between(own_hz, *finding.spread, color=BLUE, alpha=0.3, linewidth=0),
            }
            axes.set(xlabel="frequency (Hz)", ylim=(-0.03, 1.05), xmargin=0)
        legend(figure, drawn)
        figure.savefig(partial, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/weights"), help="the run folder")
    parser.add_argument("--picture", type=Path, help="where to draw; by default weights.png in the run folder")
    arguments = parser.parse_args()
    try:
        findings = run_study(load_study("weights"), arguments.output)
    except PpoError as error:
        raise SystemExit(f"error: {error}") from error
    print("| model | gap to the ideal weights (RMS) | error above the ideal filter |\n|---|---|---|")
    for label, finding in findings.items():
        print(f"| {label} | {finding.gap:.3f} | {finding.excess_db:.2f} dB |")
    draw(findings, picture := arguments.picture or arguments.output / "weights.png")
    print(f"Picture: {picture}")


if __name__ == "__main__":
    main()
