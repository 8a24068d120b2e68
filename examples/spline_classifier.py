"""Logistic regression on a 4 x 4 tensor spline: logit P(orange | x) = sum_jk theta_jk h_j(x_1) h_k(x_2).

python examples/spline_classifier.py [PICTURE.png]
"""

import sys

import numpy as np
from sklearn.linear_model import LogisticRegression

from ppo.bases.spline import tensor_splines

random = np.random.default_rng(0)


def true_logit(points: np.ndarray) -> np.ndarray:
    """Orange is likelier above a wave."""
    return 12 * (points[:, 1] - 0.5 - 0.3 * np.sin(2 * np.pi * points[:, 0]))


def draw(count: int) -> tuple[np.ndarray, np.ndarray]:
    points = random.uniform(size=(count, 2))
    return points, random.logistic(size=count) < true_logit(points)


(points, orange), (new_points, new_orange) = draw(500), draw(20_000)
line = LogisticRegression(alpha=1e-4).fit(points, orange)
# B-splines sum to one, so the basis already holds the intercept.
spline = LogisticRegression(alpha=1e-4, fit_intercept=False, max_iter=1000).fit(tensor_splines(points, (4, 4)), orange)

print("Error on new points")
print(f"straight line  {1 - line.score(new_points, new_orange):.3f}")
print(f"tensor spline  {1 - spline.score(tensor_splines(new_points, (4, 4)), new_orange):.3f}")
print(f"Bayes's rule   {np.mean((true_logit(new_points) > 0) != new_orange):.3f}")

if len(sys.argv) > 1:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5, 5))
    axes = figure.subplots()
    axes.scatter(*points.T, c=np.where(orange, "tab:orange", "tab:blue"), s=12)
    axes.tricontour(*new_points.T, spline.decision_function(tensor_splines(new_points, (4, 4))), [0], colors="purple")
    axes.tricontour(*new_points.T, true_logit(new_points), [0], colors="black")
    axes.set_title("The fitted boundary (purple) and Bayes's (black)")
    figure.savefig(sys.argv[1])
