import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ppo import denoise, load
from ppo.inference.relations import find_relations
from ppo.io import open_signal, write_signal
from tests.signals import heartbeats, white


def limb_leads(seed=0):
    """I, II, III and an unrelated lead, with noise that obeys Einthoven's law too."""
    one, two, other = (heartbeats(12, seed=seed + lead) + 0.05 * white(4320, seed + lead) + lead for lead in range(3))
    return np.stack([one, two, two - one, other])


METHODS = {
    "general": denoise,
    "ecg": lambda x: load("ecg")(x, 360),
    "half": lambda x: load("ecg")(x, 360, strength=0.5),
}


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_einthovens_law_and_an_average_reference_still_hold(method):
    leads = limb_leads()
    result = method(np.stack([leads, limb_leads(5)]))
    assert_allclose(result[:, 0] + result[:, 2], result[:, 1], atol=1e-5)
    assert_allclose(result[0, 3], method(leads[3]), atol=0.02)
    assert np.diff(result).std() < 0.8 * np.diff(leads).std()
    assert_allclose(method(leads - leads.mean(0)).sum(0), 0, atol=1e-5)


@pytest.mark.parametrize("options", [[], ["--filter", "ecg"], ["--remove", "clicks,hiss,drift"]])
def test_a_file_of_rounded_leads_keeps_them(ppo, tmp_path, options):
    leads = limb_leads().round(3)
    leads[1, 2000:2010] = np.nan
    write_signal(tmp_path / "in.csv", leads, 360)
    assert ppo("denoise", tmp_path / "in.csv", "-o", tmp_path / "out.csv", *options).returncode == 0
    result = open_signal(tmp_path / "out.csv").read()
    assert np.nanmax(abs(result[0] + result[2] - result[1])) < 0.003
    assert_array_equal(np.isnan(result), np.isnan(leads))


@pytest.mark.parametrize("seed", range(20))
def test_exactly_the_relations_that_hold_are_found(seed):
    random = np.random.default_rng(seed)
    sources, derived = random.integers(2, 9), random.integers(0, 4)
    rows = random.normal(size=(sources, 3000)) + 30 * random.normal(size=3000)  # Common hum is no relation.
    rows = np.vstack([rows, random.normal(size=(derived, sources)) @ rows]) + random.normal(
        0, 100, (sources + derived, 1)
    )
    rows = rows.round(2) if seed % 2 else rows.astype(np.float32)
    found = find_relations(rows * 10.0 ** random.integers(-6, 6, (len(rows), 1)), range(len(rows)))
    assert (len(found.weights) if found else 0) == derived


def test_a_real_twelve_lead_record_has_four(real_data):
    found = find_relations(open_signal(real_data / "ecg12/2.hea").read(), range(12))
    assert found.channels == list(range(6)) and len(found.weights) == 4
