import pytest

from ppo import PpoError
from ppo.study import build_model, load_study, parse_study


def grid(**settings):
    return [trial for trial in parse_study({"noises": "outliers"} | settings).grid() if trial.model.learns]


def test_every_list_is_an_axis():
    trials = grid(
        models=[
            {"name": "ppo", "depth": [1, 4], "learning_rates": [0.1, 0.2, 0.3]},
            {"name": "fast", "width": [8, 24]},
        ],
        bases={"kind": "stft", "options": {"frame": [16, 32]}},
        learning_rates=0.01,
        training={"batch_size": [4, 8], "l2": [0, 0.1]},
        seeds=[5, 6],
    )
    dense, fast = ([trial for trial in trials if trial.model.name == name] for name in ("ppo", "fast"))
    assert len({trial.id for trial in trials}) == len(trials)
    assert len(dense) == 2 * 2 * 3 * 2 * 2 * 2 and len(fast) == 2 * 2 * 2  # `fast` has no L2.
    assert {trial.model.label for trial in dense} == {f"ppo-depth{d}-stft-{f}" for d in (1, 4) for f in (16, 32)}
    assert {trial.learning_rate for trial in fast} == {0.01} and {trial.seed for trial in trials} == {5, 6}
    assert build_model(dense[-1].model, 64, "level").basis.frame == 32


@pytest.mark.parametrize(
    ("model", "shapes"),
    [
        ({"name": "ppo", "depth": 4, "width": 10}, [(10, 48), (10, 10), (10, 10), (50, 10)]),
        ({"name": "dae", "depth": 2, "width": 7}, [(7, 48), (7, 7), (7, 7), (48, 7)]),
        ({"name": "dae", "depth": 2}, [(24, 48), (20, 24), (24, 20), (48, 24)]),
        ("dae2", [(24, 48), (20, 24), (24, 20), (48, 24)]),
    ],
)
def test_dense_networks_take_any_size(model, shapes):
    built = build_model(grid(models=[model])[0].model, 48, "level")
    assert [tuple(weight.shape) for weight in built.hidden_matrices()] == shapes


@pytest.mark.parametrize(("name", "usual"), [("default", (2, 24)), ("fast", (1, 16)), ("general", (2, 32))])
def test_the_staged_models_take_any_size_and_their_usual_one_changes_nothing(name, usual):
    def first_stage(**size):
        return build_model(grid(models=[{"name": name} | size])[0].model, 64, "level").stages[0].config

    assert first_stage(depth=usual[0], width=usual[1]) == first_stage()
    assert (first_stage(depth=3, width=40).layers, first_stage(depth=3, width=40).width) == (3, 40)


def test_a_ppo_of_depth_1_is_tried_once_and_a_narrowed_study_keeps_its_family():
    wide, narrow = (grid(models=[{"name": "ppo", "depth": depths, "width": [8, 9]}]) for depths in ([1, 2], 2))
    assert [trial.model.label for trial in wide] == ["ppo-depth1", "ppo-depth2-width8", "ppo-depth2-width9"]
    assert {trial.family for trial in wide + narrow} == {"ppo"}


def test_the_options_of_a_noise_are_an_axis_and_exponents_are_numbers(tmp_path):
    (tmp_path / "s.yaml").write_text("noises: {kind: 'a.py:b', options: {share: [1e-2, 0.5]}}")
    assert [noise.options for noise in load_study(tmp_path / "s.yaml").noises] == [{"share": 0.01}, {"share": 0.5}]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"models": [{"name": "ppo1", "depth": [1, 2]}]}, "ppo1 has the paper's size: to set depth, name it ppo"),
        ({"models": [{"name": "ppo", "depth": [1, 99]}]}, "depth: Input should be less than or equal to 32"),
        ({"models": [{"name": "ppo", "depth": [2, 2]}]}, "depth: 2 is listed twice"),
        ({"models": [{"name": "ppo", "depth": []}]}, "depth: the list is empty"),
        ({"models": [{"name": "wiener", "learning_rates": 1}]}, "learning_rates does not apply to wiener"),
        ({"models": [{"name": "dae", "options": {"a": 1}}]}, "options apply to your own model or network"),
        ({"training": {"l2": [0, 1]}}, "training.l2: none of the study's models"),
        ({"training": {"epochs": [1, 2]}}, "a run can grow later"),
        ({"models": [{"name": "ppo", "width": 8}]}, "width has no effect at depth 1"),
        ({"models": [int]}, "name your model as text"),
        ({"seed": [0, 1]}, "list `seeds`"),
        ({"seeds": 3}, r"seeds: list them"),
        ({"seeds": [1, 1]}, "seeds: 1 is listed twice"),
        ({"search": "random"}, "or another setting with two values"),
        ({"models": [{"name": "ppo", "depth": [*range(1, 33)], "width": [*range(1, 9999)]}]}, "over the limit"),
    ],
)
def test_a_wrong_axis_is_named(settings, cause):
    with pytest.raises(PpoError, match=cause):
        grid(**settings)
