"""The evaluator of every classifier: utility, and how its errors fall on the groups.

The gaps are those of Purificato, Boratto and De Luca (CIKM 2022). Classes and groups are positions from 0,
and a negative group is unknown. An empty cell or a zero denominator gives NaN.
"""

import numpy as np

from fairadj_jax.metrics.ranking import ratio, roc_auc
from fairadj_jax.metrics.table import keys_of


def confusion_by_group(
    labels: np.ndarray, predictions: np.ndarray, groups: np.ndarray, num_groups: int, num_classes: int
) -> np.ndarray:
    """[G, label, prediction] counts of the users whose group is known."""
    cell = (groups.astype(np.int64) * num_classes + labels) * num_classes + predictions
    counts = np.bincount(cell[groups >= 0], minlength=num_groups * num_classes**2)
    return counts.reshape(num_groups, num_classes, num_classes)


def class_rates(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """Each class against the rest: [..., C, C] -> [..., C] for each rate."""
    hits = np.diagonal(confusion, axis1=-2, axis2=-1)
    actual, predicted = confusion.sum(axis=-1), confusion.sum(axis=-2)
    total = actual.sum(axis=-1, keepdims=True)
    fpr, fnr = ratio(predicted - hits, total - actual), ratio(actual - hits, actual)
    return {
        "positive_rate": ratio(predicted, total),
        "tpr": 1 - fnr,
        "tnr": 1 - fpr,
        "fpr": fpr,
        "fnr": fnr,
        "fpr_over_fnr": ratio(fpr, fnr),
    }


def compared_rates(confusion: np.ndarray, positive: int = 1) -> dict[str, np.ndarray]:
    """What each gap compares across groups: [..., G, C, C] -> [..., G, M].

    M counts the classes that are looked at: the `positive` one of two, or each of more.
    """
    rates = class_rates(confusion)
    classes = [positive] if confusion.shape[-1] == 2 else slice(None)
    return {
        "sp_gap": rates["positive_rate"][..., classes],
        "eo_gap": rates["tpr"][..., classes],
        "oae_gap": rates["tpr"].sum(axis=-1, keepdims=True),
        "te_gap": rates["fpr_over_fnr"][..., classes],
        "te_gap_inverse": ratio(rates["fnr"], rates["fpr"])[..., classes],
    }


def group_gaps(confusion: np.ndarray, positive: int = 1) -> dict[str, np.ndarray]:
    """Each gap is the largest minus the smallest rate, in the worst class: [..., G, C, C] -> [...]."""
    gaps = keys_of("predictions", gaps_only=True)
    if confusion.shape[-3] < 2:
        return {key: np.full(confusion.shape[:-3], np.nan) for key in gaps}
    ranges = {key: np.ptp(rate, axis=-2) for key, rate in compared_rates(confusion, positive).items()}
    ranges["te_gap_min"] = np.minimum(ranges["te_gap"], ranges["te_gap_inverse"])
    return {key: ranges[key].max(axis=-1) for key in gaps}


def utility(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """Accuracy, and the mean F1 of the classes that occur or are predicted: [..., C, C] -> [...]."""
    hits = np.diagonal(confusion, axis1=-2, axis2=-1)
    mentions = confusion.sum(axis=-1) + confusion.sum(axis=-2)
    f1 = 2 * hits / np.where(mentions == 0, 1, mentions)
    return {
        "accuracy": ratio(hits.sum(axis=-1), confusion.sum(axis=(-2, -1))),
        "macro_f1": ratio(f1.sum(axis=-1), (mentions > 0).sum(axis=-1)),
    }


def classifier_auc(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """ROC AUC from [P, C] probabilities: each class against the rest, averaged when there are over two."""
    classes = [1] if probabilities.shape[1] == 2 else range(probabilities.shape[1])
    return float(np.mean([roc_auc(labels == m, probabilities[:, m]) for m in classes]))


def group_metrics(
    labels: np.ndarray,
    predictions: np.ndarray,
    groups: np.ndarray,
    probabilities: np.ndarray | None = None,
    positive: int = 1,
) -> dict[str, float]:
    """The metrics of [P] hard predictions, as fractions.

    Users of unknown group count in the utility and in no gap. `auc` needs the [P, C] `probabilities`.
    """
    seen = max(labels.max(initial=1), predictions.max(initial=1)) + 1
    num_classes = int(seen) if probabilities is None else probabilities.shape[1]
    by_group = confusion_by_group(labels, predictions, groups, groups.max(initial=0) + 1, num_classes)
    overall = confusion_by_group(labels, predictions, np.zeros_like(groups), 1, num_classes)[0]
    figures: dict[str, np.ndarray | float] = {
        **utility(overall),
        "auc": np.nan if probabilities is None else classifier_auc(labels, probabilities),
        **group_gaps(by_group[by_group.any(axis=(1, 2))], positive),
    }
    return {key: float(figures[key]) for key in keys_of("predictions")}


def group_table(confusion: np.ndarray, positive: int = 1) -> list[dict[str, float]]:
    """A row of counts and rates for each group, and with more than two classes for each class too."""
    rates, accuracy = class_rates(confusion), utility(confusion)["accuracy"]
    num_groups, num_classes, _ = confusion.shape
    return [
        {
            "group": group,
            "class": m,
            "users": int(confusion[group].sum()),
            "in_class": int(confusion[group, m].sum()),
            "accuracy": float(accuracy[group]),
            **{name: float(rate[group, m]) for name, rate in rates.items()},
        }
        for group in range(num_groups)
        for m in ([positive] if num_classes == 2 else range(num_classes))
    ]
