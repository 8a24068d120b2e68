"""Beats and tones are told apart, since that decides a model's stages and its warm start."""

import numpy as np
import pytest
import torch

from ppo.models.adaptive.layout import SHORTEST_TONAL_FRAME, measure_frames
from ppo.models.live.layout import choose_layout
from tests.signals import tones

LENGTH = 2**16


def sparsest_under_wander(clean):
    wander = np.cumsum(np.random.default_rng(0).normal(size=LENGTH))
    clean, wander = (torch.tensor((one - one.mean()) / one.std()).float()[None, None] for one in (clean, wander))
    return measure_frames([(clean + wander, clean)]).sparsest


@pytest.mark.parametrize("jitter", [1, 2, 4, 16])
def test_steady_beats_are_transient(jitter):
    random, time = np.random.default_rng(jitter), np.arange(LENGTH)
    places = np.cumsum(random.normal(300, jitter, LENGTH // 300))[:, None]
    beats = np.exp(-(((time - places) / 8) ** 2)) + 0.4 * np.exp(-(((time - places - 100) / 35) ** 2))
    sparsest = sparsest_under_wander(beats.sum(0) + random.normal(0, 0.01, LENGTH))
    assert sparsest < SHORTEST_TONAL_FRAME and choose_layout(sparsest, 90, None, None).waveform


@pytest.mark.parametrize("seed", range(3))
def test_tones_are_tonal(seed):
    sparsest = sparsest_under_wander(tones(1, LENGTH, seed=seed)[0].samples[0, 0])
    assert sparsest >= SHORTEST_TONAL_FRAME and not choose_layout(sparsest, 90, None, None).waveform
