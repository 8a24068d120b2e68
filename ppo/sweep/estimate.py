"""What a sweep would do and take, from the study and the files' headers: the text of `--dry-run`."""

import os
from collections import Counter, defaultdict
from pathlib import Path

import psutil
import torch

from ppo.data.prepare import continuing
from ppo.data.store import open_data
from ppo.runs.folder import RunFolder
from ppo.runs.plan import Plan
from ppo.runs.status import duration
from ppo.study import Study, Trial
from ppo.study.sampling import drawn
from ppo.sweep.cost import Size, Sizes, demand_of
from ppo.sweep.search import check_search
from ppo.sweep.slots import Machine, share_out

TRAIN_SHARE, HELD_OUT_SHARE, VALIDATION_SHARE = 0.64, 0.36, 0.16
CORE_RATE, GPU_RATE = 25e9, 5e12
"""Multiply-adds a second, assumed: an AVX-512 core in fp32, and a V100 in fp16."""
GPU_BYTES = 32 << 30
START_SECONDS = 30
MODEL_BYTES, CHECKPOINT_BYTES = 4, 16
"""For each weight. A checkpoint adds Adam's two moments and the best weights."""
RECORD_BYTES = 500_000
"""For each trial: its records, log and learning curve."""


def this_machine() -> Machine:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return Machine(cpus, torch.cuda.device_count(), psutil.virtual_memory().total)


def describe(study: Study, data: Path, run: RunFolder, machines: list[Machine]) -> str:
    check_search(study)
    plan = Plan(continuing(study, data, run), run.trials()) if run.record_file.exists() else Plan(study)
    for sample in plan.open:  # A random point stands in for Optuna's.
        plan.decide(sample, drawn(sample.space, str(sample.number), plan.points_of(sample)))
    recordings, window = open_data(study, data)
    windows = sum(length // window for length in recordings.lengths)
    trials, sizes = plan.asked, Sizes(study, window)
    clean_bytes = 4 * windows * window
    on_gpus = machines[0].gpus > 0 and study.training.device != "cpu" and study.resources.gpus != 0
    slots = share_out(machines, demand_of(sizes, windows * window, GPU_BYTES * on_gpus))
    rate = GPU_RATE * slots.gpus if on_gpus else CORE_RATE * slots.cpus
    whole = [_seconds(study, trial, sizes.of(trial.model), windows, rate) for trial in trials]
    seconds = [0 if one.done else taken * (1 - one.progress) for one, taken in zip(plan.records, whole, strict=True)]

    dataset = clean_bytes * (1 + HELD_OUT_SHARE * len(study.conditions))
    weights = sorted((sizes.of(trial.model).weights for trial in trials), reverse=True)
    kept = MODEL_BYTES * sum(weights) + RECORD_BYTES * len(trials)
    # A checkpoint's replacement is written before the old one goes.
    running = sum(weights[: slots.count])
    checkpoints = CHECKPOINT_BYTES * (running + (sum(weights) if study.training.keep_checkpoints else running))
    fate = "kept so that trials can train on" if study.training.keep_checkpoints else "removed as trials end"

    lines = [f"{'model':<24} {'trials':>6} {'weights':>12}  time a trial"]
    each: dict[str, list[tuple[int, float]]] = defaultdict(list)
    for trial, taken in zip(trials, whole, strict=True):
        each[trial.model.label].append((sizes.of(trial.model).weights, taken))
    for label, own in each.items():
        most, taken = max(own)
        lines.append(f"{label:<24} {len(own):>6} " + (f"{most:>12,}  {duration(taken)}" if most else f"{'-':>12}  -"))
    begun = Counter("done" if one.done else "to go on" if one.epoch else "new" for one in plan.records)
    so_far = f" ({', '.join(f'{count:,} {word}' for word, count in begun.items())})" if run.record_file.exists() else ""
    listed = (rate for space in study.spaces if space.model.learns for rate in space.axes["learning_rate"])
    rates = ", ".join(dict.fromkeys(f"{rate:g}" if rate else "the model's default" for rate in listed)) or "none"
    total = START_SECONDS + max(sum(seconds) / slots.count, *seconds)
    basis = f"{GPU_RATE / 1e12:g} T a second on each GPU" if on_gpus else f"{CORE_RATE / 1e9:g} G a second on each core"
    lines += [
        "",
        f"Trials: {len(trials):,}{so_far}, running {slots}",
        f"        noises: {', '.join(noise.label for noise in study.noises)}; scalings: {', '.join(study.scalings)}",
        f"        learning rates ({study.search.kind} search): {rates}",
        f"Data:   {windows:,} windows of {window:,} samples",
        f"Disk:   about {_size(dataset + kept + checkpoints)} at most: {_size(dataset)} of data, {_size(kept)} of "
        f"models and records, and up to {_size(checkpoints)} of checkpoints, {fate}",
        f"Time:   about {duration(total)}" + (", less what ASHA saves" if study.search.asha else ""),
        f"        Not measured: it counts the networks' multiply-adds at an assumed {basis},",
        "        so it is low for small networks, and leaves out the classical filters and evaluation.",
        "        `ppo status` gives the real pace.",
    ]
    return "\n".join(lines)


def _seconds(study: Study, trial: Trial, size: Size, windows: int, rate: float) -> float:
    if not trial.model.learns:
        return 0.0
    if not (epochs := study.training.epochs):
        return study.training.seconds
    # The backward pass takes twice the forward one.
    needed = epochs * windows * (3 * TRAIN_SHARE + VALIDATION_SHARE) * size.multiply_adds / rate
    return min(needed, study.training.seconds)


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"
