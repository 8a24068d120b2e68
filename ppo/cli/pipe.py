"""`ppo denoise - -o -`"""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

import torch

from ppo.blind.live_hum import live_hum
from ppo.errors import PpoError, printable
from ppo.inference.filter import check_strength
from ppo.inference.live import MAX_CHANNELS, LiveStream
from ppo.inference.model_file import load
from ppo.io import ReadOptions, same_rate
from ppo.io.pipes import RawPipe, TextPipe

_MOST_BYTES = 2**18
_BROKEN_PIPE, _INTERRUPTED = 141, 130
"""The exit codes that a shell gives for SIGPIPE and SIGINT."""

Start = Callable[[float | None], tuple[LiveStream, list[str]]]
"""Makes the stream for a rate, with notes on what it will do."""


def live_start(model: str, remove: frozenset[str] | None, strength: float, resample: bool, trust_code: bool) -> Start:
    """Refuses now what cannot be done live, rather than once input comes."""
    check_strength(strength)
    if remove and model != "general":
        raise PpoError("--remove needs no trained filter: to use both, pipe one `ppo denoise` into another")
    if remove and remove != {"hum"}:
        raise PpoError("of --remove, only hum works live: for other noise, use a filter trained with --latency")
    filter_ = None if remove else load(model, trust_code=trust_code)
    if filter_:
        filter_.live_model(1)

    def start(rate_hz: float | None) -> tuple[LiveStream, list[str]]:
        if rate_hz is None:
            raise PpoError("the input states no rate, and has no time column with a known unit: give --rate")
        if filter_:
            live = filter_.live(rate_hz, strength=strength, resample=resample, axis=-1)
        else:
            live = live_hum(rate_hz, strength=strength, axis=-1)
        notes = [note] if filter_ and strength and (note := filter_.model.normalisation.note) else []
        return live, [f"filtering at {rate_hz:.6g} Hz, at most {1000 * live.latency / rate_hz:.4g} ms behind", *notes]

    return start


def filter_pipe(start: Start, spelling: str, channels: int | None, options: ReadOptions) -> None:
    """Filter standard input to standard output."""
    torch.set_num_threads(1)  # Short blocks gain nothing from more, and idle threads would spin.
    interrupted = waiting = False

    def on_interrupt(*_: object) -> None:
        """Ctrl-C ends the input, so that what is still held comes out. A second one ends all."""
        nonlocal interrupted
        again, interrupted = interrupted, True
        if waiting or again:
            raise KeyboardInterrupt

    def read() -> bytes:
        nonlocal waiting
        waiting, data = True, b""
        with suppress(KeyboardInterrupt):
            data = b"" if interrupted else os.read(sys.stdin.fileno(), _MOST_BYTES)
        waiting = False
        return data

    pipe = _opened(read, spelling, channels, options)
    live, notes = start(pipe.rate_hz)
    for note in (*pipe.notes, *notes):
        print(printable(note), file=sys.stderr)
    usual = signal.signal(signal.SIGINT, on_interrupt)
    try:
        _write(pipe.header)
        for block in pipe.blocks():
            _write(pipe.spelled(live.push(block)))
        if (rest := live.flush()).size:
            _write(pipe.spelled(rest))
    except BrokenPipeError:  # The reader has had enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(_BROKEN_PIPE)
    finally:
        signal.signal(signal.SIGINT, usual)
    if interrupted:
        sys.exit(_INTERRUPTED)
    if pipe.problem:
        raise PpoError(pipe.problem)


def _opened(read: Callable[[], bytes], spelling: str, channels: int | None, options: ReadOptions) -> RawPipe | TextPipe:
    if spelling.lower() != "text":
        if options.columns:
            raise PpoError("--columns chooses among the columns of text: all channels of raw samples are filtered")
        if channels is not None and not 0 < channels <= MAX_CHANNELS:
            raise PpoError(f"--channels must be from 1 to {MAX_CHANNELS:,}, not {channels}")
        if not options.rate_hz:
            raise PpoError("raw samples state no rate: give it with --rate")
        return RawPipe(read, spelling, channels or 1, options.rate_hz)
    if channels:
        raise PpoError("--channels counts the channels of raw samples: give --format too, or leave it out")
    pipe = TextPipe(read, options)
    if options.rate_hz and pipe.rate_hz and not same_rate(pipe.rate_hz, options.rate_hz):
        raise PpoError(f"the input states {pipe.rate_hz:.9g} Hz, but --rate is {options.rate_hz:.9g}: leave --rate out")
    return pipe


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
