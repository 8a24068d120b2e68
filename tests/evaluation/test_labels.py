from itertools import combinations

from matplotlib.figure import Figure

from ppo.evaluation.labels import name_points


def test_crowded_names_never_overlap_and_the_first_is_kept():
    axes = Figure().subplots()
    axes.set(xlim=(0, 1), ylim=(0, 1))
    crowd = {f"model {number}": (0.5 + number / 1000, 0.5) for number in range(20)}
    name_points(axes, crowd | {"in the corner": (0.99, 0.99)})
    boxes = {text.get_text(): text.get_window_extent() for text in axes.texts}
    assert {"model 0", "in the corner"} < set(boxes) and len(boxes) < 21
    assert not any(one.overlaps(other) for one, other in combinations(boxes.values(), 2))
    assert boxes["in the corner"].x1 <= axes.bbox.x1
