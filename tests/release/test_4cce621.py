"""What release 4cce621 wrote opens and serves as it did, and a program written against it runs."""

import runpy
import shutil
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import fairadj_jax
from fairadj_jax.models import vgae

COMMANDS = runpy.run_path(str(Path(__file__).parent / "commands.py"))
RUNS, ADDITIONS = COMMANDS["RUNS_4CCE621"], COMMANDS["ADDITIONS"]


@pytest.fixture(autouse=True)
def stored(fairadj, tmp_path):
    shutil.copytree(Path(__file__).parent / "4cce621", tmp_path, dirs_exist_ok=True)


def assert_same_lists(path, expected):
    top, expected = pd.read_csv(path), pd.read_csv(expected)
    # Another processor's float32 may swap two targets that all but tie.
    assert (top["target"] == expected["target"]).mean() > 0.98
    np.testing.assert_allclose(top["score"], expected["score"], atol=1e-3)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_is_found_finished(fairadj, name):
    model_file = Path(f"runs/{name}/split_000/model.npz")
    written = model_file.stat().st_mtime_ns
    assert fairadj(*RUNS[name]).status == 0
    assert model_file.stat().st_mtime_ns == written


@pytest.mark.parametrize("name", [name for name in RUNS if name != "profiling"])
def test_a_run_serves_the_same_scores_and_lists(fairadj, name):
    scored = pd.read_csv(f"runs/{name}/split_000/test_scores.csv")
    scores = fairadj_jax.load_model(f"runs/{name}").score(scored[["source", "target"]])
    np.testing.assert_allclose(scores, scored["score"], atol=1e-3)
    assert fairadj("recommend", f"--run=runs/{name}", "--out=top.csv").status == 0
    assert_same_lists("top.csv", f"expected/top_{name}.csv")


@pytest.mark.parametrize("name", ADDITIONS)
def test_a_run_takes_new_members_as_it_did(fairadj, name):
    assert fairadj("recommend", f"--run=runs/{name}", *ADDITIONS[name], "--out=top.csv").status == 0
    assert_same_lists("top.csv", f"expected/later_{name}.csv")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["limits", "profiling"])
def test_a_run_is_reported(fairadj, name):
    assert fairadj("report", f"runs/{name}").status == 0
    assert "<table" in Path(f"runs/{name}/report.html").read_text()


@pytest.mark.parametrize(
    "part", ["graphs_of_each_kind", "limits_and_serving", "a_scorer_of_ones_own", "audit_gate_and_repair"]
)
def test_the_program_runs(part):
    runpy.run_path("program.py")[part]()


@pytest.fixture
def noise_of_the_release(monkeypatch):
    """It took each step's noise from other bits of the step's key."""

    def sample_latent(key, mean, log_std):
        return vgae.sample_latent(jax.random.bits(key, (2,), np.uint32), mean, log_std)

    monkeypatch.setattr("fairadj_jax.links.objectives.fairadj.sample_latent", sample_latent)
    monkeypatch.setattr(
        "fairadj_jax.links.objectives.autoencoder.sample_latent",
        lambda key, *posterior: sample_latent(jax.random.split(key)[0], *posterior),
    )
    jax.clear_caches()
    yield
    jax.clear_caches()


@pytest.mark.slow
@pytest.mark.usefixtures("noise_of_the_release")
def test_a_run_built_on_fit_fairadj_goes_on_as_the_release_would_have(fairadj):
    for _ in range(2):
        outcome = fairadj(*COMMANDS["ON_FAIRADJ"], "--config.num_splits=2", "--workdir=runs/on_fairadj")
        assert outcome.status == 0, outcome.err
    scored = pd.read_csv("runs/on_fairadj/split_001/test_scores.csv")
    pd.testing.assert_frame_equal(scored, pd.read_csv("expected/on_fairadj_split_1.csv"), atol=1e-3)


@pytest.mark.slow
def test_a_run_that_python_began_takes_another_split():
    graph = fairadj_jax.read_graph("friendships.csv", "people.csv", "gender")
    fairadj_jax.fit(graph, "ranker", COMMANDS["IN_PYTHON"] | {"num_splits": 2}, workdir="runs/in_python")
    assert len(fairadj_jax.load_model("runs/in_python", split=1).recommend(3)) == 3 * 48
