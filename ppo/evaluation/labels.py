"""Put names beside the points of a panel, where they cover no point and no other name."""

from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from ppo.evaluation.plotting import short

_MARKER, _GAP = 3.0, 5.0
"""In points: a marker's radius, and from its centre to its name."""
_SIDES = [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1), (1, -1), (-1, 1)]


def name_points(axes: Axes, points: dict[str, tuple[float, float]]) -> None:
    """The earlier names choose first, and one that finds no room is left out. The layout must be final."""
    radius = _MARKER * axes.figure.dpi / 72
    taken = [Bbox([centre, centre]).padded(radius) for centre in axes.transData.transform(list(points.values()))]
    for name, point in points.items():
        for across, up in _SIDES:
            label = axes.annotate(
                short(name, 20),
                point,
                (_GAP * across, _GAP * up),
                textcoords="offset points",
                ha=("center", "left", "right")[across],
                va=("center", "bottom", "top")[up],
                fontsize=8,
                bbox={"facecolor": "white", "edgecolor": "none", "pad": 0},  # No line strikes it through.
            )
            box = label.get_window_extent()
            if all(axes.bbox.contains(*corner) for corner in box.get_points()) and not box.count_overlaps(taken):
                taken.append(box.padded(1))
                break
            label.remove()
