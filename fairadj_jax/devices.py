"""Where JAX runs."""

from collections.abc import Callable, Sequence

import jax
from ml_collections import ConfigDict


def start(settings: ConfigDict) -> None:
    pass


def is_leader() -> bool:
    return jax.process_index() == 0


def describe() -> str:
    return f"{jax.device_count()} × {jax.devices()[0].device_kind}"


def for_each(work: Callable[[int], None], indices: Sequence[int], share: str) -> None:
    for index in indices:
        work(index)
