"""The answer in words, for the terminal and the report: which filter, by how much, and how sure."""

import math
from dataclasses import dataclass, replace

from ppo.errors import listed
from ppo.evaluation.results import Comparison, Estimate, Result


@dataclass(frozen=True)
class Verdict:
    winner: str
    margin: str = ""
    certainty: str = ""
    ties: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.winner, self.margin, self.certainty, self.ties)))


def verdict(comparison: Comparison) -> Verdict:
    """Validation picks the winner and both rivals; evaluation data only measures the gaps."""
    return replace(_against_the_classical(comparison), ties=_ties(comparison))


def _ties(comparison: Comparison) -> str:
    """Among the learned filters."""
    learned = [result for result in comparison.results if not result.classical]
    if len(learned) < 2 or not learned[1].behind_first or learned[1].behind_first.low is None:
        return ""
    best = learned[0]
    if tied := [other.model for other in learned if other.model in best.tied_with]:
        return f"{best.model} cannot be told apart from {listed(tied)}."
    caveat = ", on one seed: `seeds` shows what training alone varies by" if best.seeds == 1 else ""
    return f"{best.model} can be told apart from each other learned filter{caveat}."


def margins(comparison: Comparison) -> list[str]:
    """Of the first filter over each of the others, where they were given in no order of merit."""
    form, unit = ("z.2f", "dB") if comparison.has_clean else (".2g", "in MSE")
    first, lines = comparison.results[0], []
    for other in comparison.results[1:]:
        if not (gap := other.behind_first):
            continue
        ahead, behind, sign = (first, other, 1) if gap.value >= 0 else (other, first, -1)
        line = f"{ahead.model} is {abs(gap.value):{form}} {unit} ahead of {behind.model}"
        if gap.low is not None and gap.high is not None:
            low, high = sorted((sign * gap.low, sign * gap.high))
            line += f" (paired 95% interval {low:{form}} to {high:{form}})"
            line += ": they cannot be told apart" if low <= 0 else ": the gap is clear on this data"
        lines.append(f"{line}.")
    return lines


def over_seeds(result: Result, form: str) -> str:
    """Its evaluation score as mean and standard deviation."""
    return (
        f"{result.eval_mean:{form}} \N{PLUS-MINUS SIGN} {result.eval_std:{form}}"
        if result.eval_std is not None
        else "-"
    )


def _against_the_classical(comparison: Comparison) -> Verdict:
    best = comparison.results[0]
    learned, classical = comparison.first(classical=False), comparison.first(classical=True)
    winner = f"A {'classical' if best.classical else 'learned'} filter, {best.model}, wins on validation."
    if best.diverged:
        winner += " Its training diverged later, so this is its best epoch before that."
    gap = learned and (learned.margin_db or learned.margin_mse)
    if not (learned and classical and gap):
        return Verdict(winner)
    if comparison.input_nmse == 0:
        return Verdict(winner, f"There is no noise to remove; {learned.model} is the learned filter that harms least.")

    form, unit = ("z.1f", " dB") if learned.margin_db else (".2g", " in MSE")
    sign = 1 if gap.value >= 0 else -1
    ours = f"the best learned filter, {learned.model}," if best.classical else learned.model
    theirs = classical.model if best.classical else f"the best classical filter, {classical.model}"
    if learned.margin_db and comparison.score == "snr":
        measure, side = "mean output SNR", "above" if sign > 0 else "below"
    else:
        measure, side = "error", "below" if sign > 0 else "above"
    margin = f"On evaluation data the {measure} of {ours} is {abs(gap.value):{form}}{unit} {side} that of {theirs}"
    margin += f", as a mean over {learned.seeds} seeds" if learned.seeds > 1 else ""
    if gap.low is None or gap.high is None:
        return Verdict(winner, f"{margin}.")
    low, high = sorted((sign * gap.low, sign * gap.high))
    if low <= 0:
        certainty = "The gap may be chance."
    elif (sign > 0) == best.classical:
        certainty = "Validation and evaluation data disagree: trust neither ranking without more recordings."
    else:
        certainty = "The gap is clear on this data."
    return Verdict(winner, f"{margin} (95% interval {low:{form}} to {high:{form}}).", certainty)


def shown(value: Estimate | float | None, form: str = ".3g") -> str:
    """A figure for a table.

    >>> shown(Estimate(0.12345, 0.1, 0.2)), shown(None)
    ('0.123', '-')
    """
    value = value.value if isinstance(value, Estimate) else value
    return "-" if value is None or math.isnan(value) else format(value, form)


def interval(estimate: Estimate | None, form: str = ".3g") -> str:
    return f"{estimate.low:{form}} to {estimate.high:{form}}" if estimate and estimate.low is not None else ""
