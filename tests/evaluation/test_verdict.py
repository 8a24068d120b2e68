import pytest

from ppo.evaluation.results import Comparison, Result
from ppo.evaluation.verdict import verdict


@pytest.mark.parametrize(
    ("winner", "margin", "said"),
    [
        ("default", (2, 1, 3), ["learned filter, default, wins", "2.0 dB below", "1.0 to 3.0", "is clear"]),
        ("default", (0.2, -0.1, 0.5), ["may be chance"]),
        ("default", (-2, -3, -1), ["learned filter, default, wins", "2.0 dB above", "1.0 to 3.0", "disagree"]),
        ("wiener", (-2, -3, -1), ["A classical filter, wiener, wins", "2.0 dB above", "is clear"]),
        ("wiener", (2, 1, 3), ["A classical filter, wiener, wins", "2.0 dB below", "disagree"]),
    ],
)
def test_validation_names_the_winner_and_evaluation_only_the_gap(winner, margin, said):
    common = {"eval_mse": (1, 1, 1), "weights": 0, "multiply_adds": 0, "latency_ms": 1}
    results = [
        Result(model="default", kind="default", classical=False, margin_db=margin, **common),
        Result(model="wiener", kind="wiener", classical=True, **common),
    ]
    results.sort(key=lambda result: result.model != winner)
    comparison = Comparison(condition={"noise": "white"}, data_hash="", results=results, intervals="", input_nmse=1)
    assert [words for words in said if words not in str(verdict(comparison))] == []
