"""How well scores rank true items above false ones. NaN where a class is absent."""

import numpy as np


def _counts_by_score(labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number of true and of false items at each distinct score, highest score first."""
    _, level = np.unique(-scores, return_inverse=True)
    true = np.bincount(level, weights=labels)
    return true, np.bincount(level) - true


def roc_auc(labels: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a true item outscores a false one, a tie counting half."""
    true, false = _counts_by_score(labels, scores)
    comparisons = true.sum() * false.sum()
    return float(false @ (np.cumsum(true) - true / 2) / comparisons) if comparisons else np.nan


def average_precision(labels: np.ndarray, scores: np.ndarray) -> float:
    """The mean, over true items, of the precision at their score."""
    true, false = _counts_by_score(labels, scores)
    if not (true.any() and false.any()):
        return np.nan
    return float(true @ (np.cumsum(true) / np.cumsum(true + false)) / true.sum())
