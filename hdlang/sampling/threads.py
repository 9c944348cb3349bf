"""Chains side by side, for backends whose work releases the interpreter."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from hdlang.sampling.draws import Tick

Result = TypeVar("Result")


_share: ContextVar[int] = ContextVar("cores", default=0)


@contextmanager
def using_cores(count: int) -> Iterator[None]:
    """For one of several fits that run at once."""
    token = _share.set(count)
    try:
        yield
    finally:
        _share.reset(token)


def cores() -> int:
    if share := _share.get():
        return share
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def each_chain(
    work: Callable[[int, Tick], Result], chains: int, tick: Tick, interrupt: Callable[[], None] = lambda: None
) -> list[Result]:
    """A failure in one chain, or Ctrl-C, stops the others at their next tick, or sooner if `interrupt` can."""
    stopped = threading.Event()

    def checked(count: int) -> None:
        if stopped.is_set():
            raise CancelledError
        tick(count)

    with ThreadPoolExecutor(max(1, min(chains, cores()))) as pool:
        futures = [pool.submit(work, chain, checked) for chain in range(chains)]
        try:
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
            return [future.result() for future in futures]
        finally:
            stopped.set()
            pool.shutdown(wait=False, cancel_futures=True)
            while not all(future.done() for future in futures):
                interrupt()
                time.sleep(0.02)
