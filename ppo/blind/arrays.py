"""`ppo.denoise`: the command of that name, for a signal in memory."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from ppo.blind.account import Account, account
from ppo.blind.plan import Plan
from ppo.blind.request import Request, Span
from ppo.blind.survey import Survey
from ppo.errors import warn
from ppo.inference import arrays
from ppo.inference.blocks import joined
from ppo.inference.filter import check_strength
from ppo.inference.model_file import general
from ppo.inference.recordings import applied, is_recording
from ppo.inference.relations import with_relations_kept
from ppo.io import ReadOptions, SignalInfo


def denoise(
    signal: Any,
    rate: float | None = None,
    *,
    remove: str | Iterable[str] | None = None,
    noise_span: Span | None = None,
    noise_clip: str | Path | None = None,
    strength: float = 1.0,
    minutes: float | None = None,
    seed: int = 0,
    axis: int | None = None,
    return_account: bool = False,
) -> Any:
    """Denoise recordings with no training. Returns the same kind of container, in the same shape and units.

    Each row is measured and filtered by itself, and exact relations between rows, such as an average reference, are
    then restored. A logged warning says how many rows are returned unchanged, and why.

    Parameters
    ----------
    signal : An array, tensor, list or pandas object, (..., time), of at most 262,144 rows. NaN marks a gap.
        MNE's Raw, Epochs and Evoked, and ObsPy's Trace and Stream, bring their own rate.
    rate : In hertz. Needed for hum, and to give drift and `noise_span` in hertz and seconds.
    remove : Any of "hiss", "steady", "hum", "drift" and "clicks". Exactly these go. By default "hiss".
    noise_span : (start, end) of a stretch that holds noise alone, in seconds or, without a rate, in samples.
    noise_clip : The path of a recording of the noise alone, at the same gain. Either of the two implies "steady".
    strength : From 0, which returns the input, to 1.
    minutes : First adapt the network to this signal, for so long.
    seed : For that adapting.
    axis : The time axis, if it is not the last.
    return_account : Whether to return (output, account). Print the account, or take its `as_dict()`.
        A Stream of several traces, or a Raw of joined recordings, has a list of them.

    Examples
    --------
    >>> import numpy as np
    >>> clean = np.sin(np.arange(4000) / 30)
    >>> noisy = clean + np.random.default_rng(0).normal(0, 0.3, 4000)
    >>> bool(np.std(denoise(noisy) - clean) < 0.1)
    True
    """
    request, rate_hz = Request.of(remove, noise_span, noise_clip, minutes, seed), ReadOptions(rate).rate_hz
    check_strength(strength)
    accounts = []

    def on_rows(rows: Any, rate_hz: float | None, axis: int | None = -1) -> Any:
        output, told = _on_an_array(rows, rate_hz, axis, request, strength, return_account)
        accounts.append(told)
        return output

    output = applied(signal, on_rows, rate, axis, None) if is_recording(signal) else on_rows(signal, rate_hz, axis)
    return (output, accounts[0] if len(accounts) == 1 else accounts) if return_account else output


def _on_an_array(
    signal: Any, rate_hz: float | None, axis: int | None, request: Request, strength: float, accounts: bool
) -> tuple[Any, Account | None]:
    tensor = arrays.as_tensor(signal)
    axis = arrays.time_axis(signal, tensor.shape, axis, None)
    moved = arrays.floating(tensor).detach().movedim(axis, -1)
    given = moved.reshape(-1, moved.shape[-1]).cpu().to(torch.promote_types(moved.dtype, torch.float32))
    rows = given.where(given.isfinite(), torch.nan)
    names = tuple(f"row {number}" for number in range(len(rows)))
    info = SignalInfo(Path("the signal"), "array", rate_hz, rows.shape[1], names, ("",) * len(rows))
    plan = Plan(request, Survey(info, request.span_in(info)).read([rows.numpy()]), general(), strength)
    if request.minutes:
        plan.adapt(lambda share: None)
    result = joined(list(plan.stream(iter([rows]))))
    result = with_relations_kept(rows.reshape(moved.shape), result.reshape(moved.shape), 1).reshape(rows.shape)
    output = arrays.like(signal, result.where(given.isfinite(), given).to(moved).reshape(moved.shape).movedim(-1, axis))
    if accounts:
        return output, account(plan.survey, Survey(info).read([result.numpy()]), plan.work)
    for why in dict.fromkeys(plan.reasons.values()):
        warn(f"no broadband noise is removed from {list(plan.reasons.values()).count(why)} of {len(rows)} rows: {why}")
    for note in plan.notes:
        warn(note)
    return output, None
