"""Run folders of formats 2 and 3, a saved audit and a list map open and serve as when they were written."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairadj_jax

COMMANDS = runpy.run_path(str(Path(__file__).parent / "commands.py"))
RUNS = {version: COMMANDS[f"FORMAT_{version}_RUNS"] for version in (2, 3)}


def copy_stored(version):
    shutil.copytree(Path(__file__).parent / f"format-{version}", Path.cwd(), dirs_exist_ok=True)


@pytest.mark.parametrize(("version", "name"), [(version, name) for version in RUNS for name in RUNS[version]])
def test_a_run_is_found_finished_and_scores_and_recommends_as_it_did(fairadj, version, name):
    copy_stored(version)
    model_file = Path(f"runs/{name}/split_000/model.npz")
    written = model_file.stat().st_mtime_ns
    assert fairadj(*RUNS[version][name]).status == 0
    assert model_file.stat().st_mtime_ns == written

    model, scored = (
        fairadj_jax.load_model(f"runs/{name}"),
        pd.read_csv(model_file.with_name("test_scores.csv")),
    )
    np.testing.assert_allclose(model.score(scored[["source", "target"]]), scored["score"], atol=1e-3)
    assert fairadj("recommend", f"--run=runs/{name}", "--out=top.csv").status == 0
    top, expected = pd.read_csv("top.csv"), pd.read_csv(f"expected/top_{name}.csv")
    # Another processor's float32 may swap two targets that all but tie.
    assert (top["target"] == expected["target"]).mean() > 0.95
    np.testing.assert_allclose(top["score"], expected["score"], atol=1e-3)


def test_a_saved_audit_compares_with_a_new_one(fairadj):
    copy_stored(2)
    now = fairadj_jax.audit_lists("expected/top_ranker.csv", "people.csv", "gender")
    saved = fairadj_jax.Audit.load("audit.json")
    assert saved.metrics["exposure_gap"].value == pytest.approx(now.metrics["exposure_gap"].value)
    assert now.compare(saved)["exposure_gap"].trend is None


def test_a_list_map_repairs_as_it_did(fairadj):
    copy_stored(3)
    assert fairadj(*COMMANDS["REPAIR"], "--map=fix.json", "--out=top.csv").status == 0
    pd.testing.assert_frame_equal(pd.read_csv("top.csv"), pd.read_csv("expected/repaired.csv"))


def test_a_fair_graph_exports_the_weights_that_it_did(fairadj):
    copy_stored(3)
    assert fairadj("export", "--run=runs/fair_graph", "--out=weights.csv").status == 0
    pd.testing.assert_frame_equal(pd.read_csv("weights.csv"), pd.read_csv("expected/weights.csv"))
