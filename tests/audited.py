"""Made-up model output for the audit and repair tests."""

import itertools

import numpy as np
import pandas as pd
from scipy.special import expit

from fairadj_jax import Statistics

QUICK = Statistics(draws=100)


def made_up_people(names=("F", "M"), size=120, seed=0):
    groups = np.random.default_rng(seed).permutation(np.resize(names, size))
    return pd.DataFrame({"id": [f"p{number:03d}" for number in range(size)], "gender": groups})


def with_groups(frame, people):
    gender = people.set_index("id").gender
    frame = frame.assign(first=frame.source.map(gender), second=frame.target.map(gender))
    return frame.assign(intra=frame["first"] == frame["second"])


def made_up_scores(people, size=1500, bias=1.0, seed=0):
    rng = np.random.default_rng(seed)
    pairs = rng.permutation(list(itertools.combinations(people.id, 2)))[:size]
    frame = pd.DataFrame({"source": pairs[:, 0], "target": pairs[:, 1], "label": rng.integers(2, size=size)})
    logits = 2 * frame.label - 1.5 + bias * with_groups(frame, people).intra + rng.normal(size=size)
    return frame.assign(score=expit(logits))


def made_up_lists(people, k=5, bias=1.0, seed=0):
    frame = made_up_scores(people, len(people) * (len(people) - 1) // 2, bias, seed).drop(columns="label")
    frame = pd.concat([frame, frame.rename(columns={"source": "target", "target": "source"})])
    frame = frame.sort_values(["source", "score"], ascending=[True, False]).groupby("source").head(k)
    frame.insert(1, "rank", frame.groupby("source").cumcount() + 1)
    return frame.reset_index(drop=True)


def made_up_predictions(scale=1):
    """The same positive rates, nearly, and different errors. Each group's counts are TP, FN, FP and TN."""
    outcomes = ((1, 1), (1, 0), (0, 1), (0, 0))
    rows = [
        (label, prediction, group)
        for group, counts in {"young": (30, 10, 20, 40), "old": (36, 4, 12, 48)}.items()
        for (label, prediction), count in zip(outcomes, counts, strict=True)
        for _ in range(scale * count)
    ]
    return pd.DataFrame(rows, columns=["label", "prediction", "age"])


def values(audit):
    return {key: figure.value for key, figure in audit.metrics.items()}


def assert_same_figures(audit, clean):
    pd.testing.assert_frame_equal(audit.to_frame(), clean.to_frame())


def blind_lists(people, k=10, seed=0, targets=None):
    """Each person's k targets, drawn at random from the others or from `targets`."""
    sources, targets = people.id.to_numpy(str), (people.id if targets is None else targets).to_numpy(str)
    noise = np.random.default_rng(seed).random((len(sources), len(targets))) + (sources[:, None] == targets)
    chosen = targets[np.argsort(noise, axis=1)[:, :k]]
    ranks = np.tile(np.arange(1, k + 1), len(sources))
    return pd.DataFrame({"source": sources.repeat(k), "rank": ranks, "target": chosen.ravel()})
