"""When a sweep should save and stop: on a signal, or as its job's time limit comes near."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ppo.runs.jobs import ask_slurm, current_job_id

MARGIN_SECONDS = 300
"""Before the time limit, or a quarter of the limit if that is less. An epoch and a checkpoint must fit in it."""


class Paused(BaseException):
    """The sweep has stopped, and the same command resumes it. Like KeyboardInterrupt, it is no failure."""

    def __init__(self, cause: signal.Signals) -> None:
        self.cause = cause


class Pauser:
    """Raises Paused at a signal, except while trials run: they get time to save, unless Ctrl-C comes twice."""

    def __init__(self) -> None:
        self.cause: signal.Signals | None = None
        self.trials_running = False
        self.out_of_time = False
        self.give_up_at = float("inf")

    def on_signal(self, number: int, _: object) -> None:
        again, self.cause = self.cause is not None, self.cause or signal.Signals(number)
        if (again and number == signal.SIGINT) or not (again or self.trials_running):
            raise Paused(self.cause)

    def watch_the_clock(self, job_id: str, ended: threading.Event) -> None:
        """Slurm's own --signal is timed coarsely, and comes at once to a short job. The limit may also be changed."""
        wait = 0.0
        while not ended.wait(wait):
            job, wait = ask_slurm(job_id), 60.0
            if job and job.seconds_limit and job.seconds_left is not None:
                margin = min(MARGIN_SECONDS, job.seconds_limit / 4)
                wait = min(wait, margin / 10, job.seconds_left - margin)
                if wait <= 0:
                    self.out_of_time, self.give_up_at = True, time.monotonic() + 0.7 * job.seconds_left
                    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
                    return


@contextmanager
def pausing() -> Iterator[Pauser]:
    pauser, ended = Pauser(), threading.Event()
    if threading.current_thread() is not threading.main_thread():  # Only it may handle signals.
        yield pauser
        return
    numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, pauser.on_signal) for number in numbers}
    if job_id := current_job_id():
        threading.Thread(target=pauser.watch_the_clock, args=(job_id, ended), daemon=True).start()
    try:
        yield pauser
    finally:
        ended.set()
        for number, handler in before.items():
            signal.signal(number, handler)
