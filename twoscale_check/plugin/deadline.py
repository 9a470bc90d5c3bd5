"""A time budget that holds even when one call of the user's function never returns."""

import math
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ..evaluation import check_time, time_budget

GRACE = 5.0
"""Seconds that the numerics get to stop by themselves, keeping what they have found."""
LONGEST_ALARM = 1e8


@contextmanager
def enforced_budget(seconds: float) -> Iterator[None]:
    """Zero seconds is no limit."""
    with time_budget(seconds or math.inf):
        if not (0 < seconds < LONGEST_ALARM and _alarm_is_free()):
            yield
            return
        signal.signal(signal.SIGALRM, lambda *_: check_time())
        signal.setitimer(signal.ITIMER_REAL, seconds + GRACE, GRACE)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)


def _alarm_is_free() -> bool:
    """Windows has no alarm, and pytest-timeout may be using it."""
    return (
        hasattr(signal, "setitimer")
        and threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGALRM) == signal.SIG_DFL
    )
