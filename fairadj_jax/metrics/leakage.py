"""How well the other features give a node's group away, since dropping a column seldom hides it."""

import dataclasses
import warnings

import numpy as np
from scipy import sparse

from fairadj_jax.data.records import UNKNOWN_GROUP, Graph
from fairadj_jax.metrics.ranking import roc_auc

_FOLDS = 3
_FEWEST_PER_GROUP = 2 * _FOLDS
_MOST_NODES = 10_000
_NUM_STRONGEST = 3


@dataclasses.dataclass(frozen=True)
class Leakage:
    """A probe's cross-validated AUC, each group against the rest, and the features that it leans on most.

    0.5 means that a linear probe finds nothing, and 1 that the group can be read off.
    """

    auc: float
    strongest_features: tuple[str, ...]


def group_leakage(graph: Graph) -> Leakage | None:
    """Probe the features that are not the sensitive column itself. None without any, or with tiny groups."""
    if graph.features is None:
        return None
    columns = np.setdiff1d(np.arange(graph.features.shape[1]), graph.sensitive_features)
    known = np.flatnonzero(graph.groups != UNKNOWN_GROUP)
    rows = np.random.default_rng(0).permutation(known)[:_MOST_NODES]
    rows = rows[np.bincount(graph.groups[rows])[graph.groups[rows]] >= _FEWEST_PER_GROUP]
    groups = graph.groups[rows]
    if not columns.size or len(np.unique(groups)) < 2:
        return None

    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold

    features = _on_one_scale(graph.features[rows][:, columns])
    aucs, reliance = [], np.zeros(len(columns))
    for train, test in StratifiedKFold(_FOLDS).split(rows, groups):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            probe = LogisticRegression().fit(features[train], groups[train])
        chances = probe.predict_proba(features[test])
        aucs += [roc_auc(groups[test] == group, chances[:, i]) for i, group in enumerate(probe.classes_)]
        reliance += np.abs(probe.coef_).max(axis=0)
    strongest = columns[np.argsort(-reliance * _deviations(features), kind="stable")[:_NUM_STRONGEST]]
    names = tuple(graph.feature_names[column] for column in strongest) if graph.feature_names else ()
    return Leakage(float(np.mean(aucs)), names)


def _on_one_scale(features: sparse.csr_array) -> sparse.csr_array:
    """Measurements as ranks of deviation 1, whatever their size or outliers; 0/1 columns as they are."""
    from scipy.stats import rankdata

    measured = np.bincount(features.indices[features.data != 1], minlength=features.shape[1]) > 0
    ranks = rankdata(features[:, measured].toarray(), axis=0)
    ranks = (ranks - ranks.mean(axis=0)) / np.maximum(ranks.std(axis=0), 1)
    parts = sparse.hstack([features[:, ~measured], sparse.csr_array(ranks)], format="csr")
    scaled = parts[:, np.argsort(np.argsort(measured, kind="stable"))]
    # scikit-learn takes 32-bit indices only.
    return sparse.csr_array(
        (scaled.data, scaled.indices.astype(np.int32), scaled.indptr.astype(np.int32)), scaled.shape
    )


def _deviations(features: sparse.csr_array) -> np.ndarray:
    return np.sqrt(np.maximum(features.power(2).mean(axis=0) - features.mean(axis=0) ** 2, 0))
