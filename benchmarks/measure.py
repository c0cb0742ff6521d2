"""Clocks and gauges for the benchmarks."""

import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """So that its peak memory and its compilations are its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def whole_process(*command: str, environment: Mapping[str, str] | None = None) -> tuple[float, float]:
    """The command's seconds and peak gigabytes."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env={**os.environ, **(environment or {})})
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {' '.join(command)}")
    return time.perf_counter() - started, _gigabytes(usage)


def peak_gigabytes() -> float:
    return _gigabytes(resource.getrusage(resource.RUSAGE_SELF))


def _gigabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = function()
    return time.perf_counter() - started, result


def median_seconds(function: Callable[[], Any], repeats: int) -> float:
    """After one call that is not timed."""
    function()
    return statistics.median(timed(function)[0] for _ in range(repeats))
