"""Array work on several cores. Threads suffice, since NumPy and SciPy release the interpreter's lock."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = min(os.cpu_count() or 1, 8)
_limiting = threading.Lock()


@contextlib.contextmanager
def one_native_thread() -> Iterator[None]:
    """Limit BLAS and OpenMP, unless another such block has: this one would restore that limit for good."""
    if not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with threadpool_limits(1):
            yield
    finally:
        _limiting.release()


def in_parallel(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map`, with a thread for each core, and no further threads in their matrix products."""
    if len(items) <= 1:
        return [function(item) for item in items]
    with one_native_thread(), ThreadPoolExecutor(CORES) as threads:
        return list(threads.map(function, items))
