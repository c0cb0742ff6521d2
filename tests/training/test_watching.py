"""Validation curves, early stopping and TensorBoard."""

import struct

import numpy as np
import pandas as pd
import pytest
from graphs import segregated_graph

import fairadj_jax as fj

GRAPH = segregated_graph()
QUICK = {"lists.k": 0, "utility.steps": 20, "fair.steps": 2}


def scalars(folder):
    """Each event's step and value, by tag. A record is a length, a checksum, its bytes and a checksum."""
    event_pb2 = pytest.importorskip("tensorboardX.proto.event_pb2")
    (path,) = folder.glob("split_000/tensorboard/events.*")
    data, found = path.read_bytes(), {}
    while data:
        (length,) = struct.unpack("<Q", data[:8])
        event, data = event_pb2.Event.FromString(data[12 : 12 + length]), data[16 + length :]
        for value in event.summary.value:
            found.setdefault(value.tag, []).append((event.step, value.simple_value))
    return found


@pytest.mark.slow
def test_early_stopping_keeps_the_best_check_and_never_undoes_a_fairness_phase(tmp_path):
    watched = QUICK | {"evaluate_on": "validation", "rounds": 50, "watch.patience": 2, "tensorboard": True}
    model = fj.fit(GRAPH, "fairadj", watched, workdir=tmp_path)
    history = pd.read_csv(tmp_path / "split_000/history.csv")
    judged = history["validation_auc"].to_numpy()[2::3]  # The end of each round.
    assert judged.argmax() == len(judged) - 3
    assert model.metrics["auc"] == pytest.approx(judged.max())
    np.testing.assert_allclose(
        scalars(tmp_path)["validation_auc"], history[["step", "validation_auc"]], rtol=1e-6
    )


@pytest.mark.slow
def test_only_a_watched_test_run_gives_up_its_validation_links():
    def links_seen(method, **settings):
        return len(fj.fit(GRAPH, method, QUICK | {"rounds": 1} | settings).edge_table()) - GRAPH.num_nodes

    assert links_seen("vgae") == 2 * 2700
    assert links_seen("vgae", **{"watch.validation": True}) == 2 * 2430


@pytest.mark.slow
def test_without_a_penalty_the_fairness_curve_shows_the_wider_gap(tmp_path):
    for penalty in (0, 4):
        fj.fit(
            GRAPH, "fairadj_plus", {"lists.k": 0, "plus.penalty": penalty}, workdir=tmp_path / str(penalty)
        )
    free, penalised = (pd.read_csv(tmp_path / f"{p}/split_000/history.csv")["fairness_loss"] for p in (0, 4))
    assert free.iloc[-1] > 2 * penalised.iloc[-1] > 0


def test_tensorboard_gets_the_curves_of_a_method_that_only_returns_them(tmp_path):
    result = fj.Fitted(np.eye(GRAPH.num_nodes)[:, :2], history={"loss": [2.0, 1.0]})
    model = fj.fit(GRAPH, lambda graph, seed: result, {"tensorboard": True, "lists.k": 0}, workdir=tmp_path)
    found = scalars(tmp_path)
    assert found["loss"] == [(1, 2), (2, 1)]
    assert found["result/auc"] == [(2, pytest.approx(model.metrics["auc"]))]
