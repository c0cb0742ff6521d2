"""The one result of every classifier."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np


@dataclasses.dataclass(frozen=True, eq=False)
class Classified:
    """Attributes:
    logits: [N, C] for every user, labelled or not. The prediction is the largest.
    parameters: a nested dict of the model's arrays.
    history: the training curves, as columns of equal length.
    facts: what the method chose or measured, for the run's record.
    debiasing: the arrays that debiasing learned, by name.
    """

    logits: np.ndarray
    parameters: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    history: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    facts: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    debiasing: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    debiasing_history: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
