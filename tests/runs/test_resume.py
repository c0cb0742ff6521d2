"""An interrupted run goes on to the very same result."""

import errno
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from fairadj_jax import alternate
from fairadj_jax.cli import main
from fairadj_jax.links.task import _TRAINING_SHARE

COMMAND = ["train", "--config=demo", "--config.baseline=None", "--config.num_splits=2", "--config.rounds=2"]
COMMAND += ["--config.utility.steps=20", "--config.fair.steps=5", "--config.checkpoint_seconds=0"]
# A split's progress covers its lists too, so half of the training comes before half of the split.
AFTER_ONE_ROUND = _TRAINING_SHARE / 2

# Runs the command line, and sends itself a signal when split INDEX has reached FRACTION.
STOPPED_RUN = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it as ignored.
from fairadj_jax.runs import experiment
from fairadj_jax import cli
number, index, fraction, *words = sys.argv[1:]
run = experiment.run
def stop(at_index, at_fraction):
    if at_index == int(index) and at_fraction >= float(fraction):
        if at_fraction < 1 or os.path.exists("run/metrics.json"):
            os.kill(os.getpid(), int(number))
experiment.run = lambda config, task, path, progress: run(config, task, path, stop)
sys.exit(cli.main(words))
"""


def results(folder):
    names = [
        "metrics.json",
        *(f"split_00{i}/{name}" for i in (0, 1) for name in ("test_scores.csv", "history.csv")),
    ]
    weights = np.load(Path(folder) / "split_001/model.npz")["weights"]
    return [(Path(folder) / name).read_bytes() for name in names] + [weights.tobytes()]


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    assert main([*COMMAND, "--config.checkpoint_seconds=1000", f"--workdir={folder}"]) == 0
    return results(folder)


@pytest.mark.parametrize(
    ("number", "index", "fraction", "phases_left"),
    [
        (signal.SIGKILL, 1, AFTER_ONE_ROUND, 2),
        (signal.SIGKILL, 0, 1, 4),
        (signal.SIGINT, 0, AFTER_ONE_ROUND, 6),
    ],
    ids=["killed within a split", "killed between splits", "Ctrl-C"],
)
@pytest.mark.slow
def test_a_stopped_run_resumes(fairadj, uninterrupted, monkeypatch, number, index, fraction, phases_left):
    words = [str(word) for word in (int(number), index, fraction, *COMMAND, "--workdir=run")]
    stopped = subprocess.run([sys.executable, "-c", STOPPED_RUN, *words], capture_output=True, text=True)
    assert stopped.returncode == (1 if number == signal.SIGINT else -number), stopped.stderr
    assert "Traceback" not in stopped.stderr

    monkeypatch.setattr(alternate, "utility_phase", mock.Mock(wraps=alternate.utility_phase))
    assert fairadj(*COMMAND, "--workdir=run").status == 0
    assert alternate.utility_phase.call_count == phases_left
    assert results("run") == uninterrupted
    assert not list(Path("run").rglob("checkpoints"))


def test_a_full_disk_loses_nothing(fairadj, uninterrupted, monkeypatch):
    save, room = np.savez, iter([True, True, False])

    def save_while_there_is_room(path, **arrays):
        if not next(room):
            Path(path).write_bytes(b"PK")
            raise OSError(errno.ENOSPC, "No space left on device")
        save(path, **arrays)

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", save_while_there_is_room)
        outcome = fairadj(*COMMAND, "--workdir=run")
    assert outcome.status == 1
    assert "No space left" in outcome.err
    assert not Path("run/split_001/model.npz").exists()
    assert fairadj(*COMMAND, "--workdir=run").status == 0
    assert results("run") == uninterrupted
