"""Measures of per-user ranked lists, given as rows that are sorted by list and then by rank."""

import numpy as np


def occurrence(keys: np.ndarray) -> np.ndarray:
    """How many earlier rows have the same key: [a, b, a, a] -> [0, 0, 1, 2]."""
    order = np.argsort(keys, kind="stable")
    earlier = np.empty(len(keys), dtype=np.int64)
    earlier[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return earlier
