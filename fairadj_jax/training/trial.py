"""What a method is told about the split that it trains on, beyond the data and the settings."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from jax.sharding import Mesh


PairLogits = Callable[[np.ndarray], np.ndarray]


class Watch(NamedTuple):
    """The curves on validation links. With `patience`, training stops once the first no longer rises."""

    names: tuple[str, ...]
    measure: Callable[[PairLogits], Mapping[str, float]]
    patience: int | None = None


@dataclasses.dataclass(frozen=True)
class Trial:
    """One fit's randomness, progress, checkpoints and devices.

    Attributes:
        seed: the source of all of the method's randomness.
        report: takes the fraction of the work that is done.
        checkpoints: a folder for this split alone; None keeps no checkpoint.
        mesh: the devices that share the graph's edges; None is the default device alone.
        record: takes a step and the curves' values there, as soon as they are known.
    """

    seed: int = 0
    report: Callable[[float], None] = lambda fraction: None
    checkpoints: Path | None = None
    checkpoint_seconds: float = 300.0
    mesh: "Mesh | None" = None
    watch: Watch | None = None
    record: Callable[[int, Mapping[str, float]], None] = lambda step, values: None

    def stage(self, name: str, start: float = 0.0, end: float = 1.0) -> "Trial":
        """For one of several fits in a split: its own checkpoints, and its stretch of the progress."""
        prefix = f"{name}/" if name else ""
        return dataclasses.replace(
            self,
            report=lambda fraction: self.report(start + fraction * (end - start)),
            checkpoints=self.checkpoints and self.checkpoints / name,
            record=lambda step, values: self.record(step, {prefix + key: values[key] for key in values}),
        )


def split_seed(seed: int, index: int) -> int:
    """A 31-bit seed for the model of split `index`, unrelated to the draws that made the split."""
    return int(np.random.SeedSequence(seed, spawn_key=(index, 0x5EED)).generate_state(1)[0] >> 1)
