"""The tables of docs/fair-graph.md, all under hit_gap=0.2,exposure_gap=0.1.

    python -m benchmarks.fair_graph results unc28 oklahoma97 reed98_full cora --variants walk pagerank
    python -m benchmarks.fair_graph ablation unc28 oklahoma97 reed98_full --splits 2
    python -m benchmarks.fair_graph fading oklahoma97 reed98_full --splits 3

Every figure and teacher is kept under --workdir, so the same command goes on where it stopped.
"""

import argparse
import dataclasses
import functools
import logging
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from ml_collections import FrozenConfigDict

from benchmarks.graph_kinds import free_metrics, kept, print_means
from benchmarks.real_size import PRESETS, kept_ranker
from fairadj_jax.config import load_config, resolve
from fairadj_jax.data.adjacency import entry_rows
from fairadj_jax.data.records import Graph
from fairadj_jax.data.splits import Split
from fairadj_jax.links.fair_graph import loss
from fairadj_jax.links.fair_graph.method import taught_by
from fairadj_jax.links.fair_graph.student import Student
from fairadj_jax.links.fair_graph.walk import RECOMMENDERS, WeightedWalk
from fairadj_jax.links.task import LinkTask
from fairadj_jax.lists.offsets import Offsets, PairKinds
from fairadj_jax.ops.graph import Support
from fairadj_jax.ops.propagate import normalise_rows
from fairadj_jax.training.trial import Trial, split_seed

LIMITS = {"hit_gap": 0.2, "exposure_gap": 0.1}
SHOWN = ("ndcg", "hit_inter", "hit_intra", "hit_gap", "exposure_gap", "reach")
SETTINGS = {"method": "fair_graph"}
GROWTHS = (0, 0.1, 0.25, 0.5)


class SoftmaxStudent(Student):
    """Each link has a logit, held near 0, and a row's weights are their softmax. The state holds those."""

    def __init__(self, *arguments: object) -> None:
        super().__init__(*arguments)
        self.state = self.state._replace(weights=0 * self.plain)

    def weights(self) -> np.ndarray:
        return self.layout.collect(
            normalise_rows(self.layout.support, self.plain * jnp.exp(self.state.weights))
        )

    @staticmethod
    @jax.jit
    def step(
        support: Support, plain: Array, examples: loss.Examples, rate: float, state: loss.State
    ) -> tuple[loss.State, Array]:
        def of_logits(logits: Array) -> Array:
            weights = normalise_rows(support, plain * jnp.exp(logits))
            return loss.list_loss(weights, support, examples) + 0.05 * jnp.sum(logits**2) / jnp.sum(plain > 0)

        value, gradient = jax.value_and_grad(of_logits)(state.weights)
        update, opt_state = loss.ADAM.update(gradient, state.opt_state)
        return loss.State(state.weights - rate * update, opt_state), value


class HiddenLinkStudent(Student):
    """No teacher: each round hides another tenth of the links, and the walk on the rest must find them.

    A hidden link's label is the exponential of its offset.
    """

    def learn(self, offsets: Offsets, rate: float, steps: int) -> float:
        graph, whole = self.graph, self.positions
        hides = np.random.default_rng(int(self.state.opt_state.count)).random(graph.num_edges) < 0.1
        pairs = graph.arcs(graph.edges[hides])
        pairs = pairs[np.argsort(pairs[:, 0], kind="stable")]
        pairs = pairs[np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0]) < self.teacher.k]
        self.positions = whole.copy()
        entries = np.stack([entry_rows(whole), whole.indices], axis=1)
        self.positions.data[np.isin(graph.keys(entries), graph.keys(graph.edges[hides]))] = 0
        self.positions.eliminate_zeros()
        gains = offsets.gains(PairKinds(graph.population, LIMITS).of(pairs))
        self.labelled = lambda _: (pairs, np.exp(gains), np.zeros(len(pairs)))
        last = super().learn(offsets, rate, steps)
        self.positions = whole
        return last


ABLATIONS = {"projected": Student, "softmax": SoftmaxStudent, "hidden_links": HiddenLinkStudent}


def configured(name: str, **changes: str) -> tuple[FrozenConfigDict, LinkTask]:
    preset, data = PRESETS.get(name, (name, {}))
    limits = ",".join(f"{key}={limit}" for key, limit in LIMITS.items())
    config = resolve(load_config(preset, {**data, **SETTINGS, "lists.limits": limits, **changes}))
    return config, LinkTask.load(config)


def results(name: str, recommender: str, index: int, workdir: Path) -> dict[str, dict]:
    config, task = configured(name, **{"fair_graph.recommender": recommender})

    def fit(graph: Graph, config: FrozenConfigDict, trial: Trial) -> WeightedWalk:
        return taught_by(kept_ranker(name, index, graph, workdir), graph, config, trial)

    outcome = dataclasses.replace(task, method=fit).run_split(config, index, Trial(split_seed(0, index)))
    record = outcome.lists.record
    of_run = {f"{key} met": float(each["state"] == "met") for key, each in record.limits.items()}
    of_run |= {f"auc, {key}": auc for key, auc in record.weights.leakage.items()}
    of_run |= {"weights of 0": record.weights.removed}
    return {
        f"for {recommender}: {user} on {weights}": metrics
        | (of_run if (user, weights) == (recommender, "learned") else {})
        for user, by_weights in record.weights.lists.items()
        for weights, metrics in by_weights.items()
    }


def ablation(name: str, variant: str, index: int, workdir: Path) -> dict[str, dict]:
    config, task = configured(name, evaluate_on="validation")
    split = task.split(config, index)
    teacher, trial = (
        kept_ranker(f"{name}-validation", index, split.train, workdir),
        Trial(split_seed(0, index)),
    )
    learned = taught_by(teacher, split.train, config, trial, make_student=ABLATIONS[variant])
    return {variant: free_metrics(learned, split), "plain": free_metrics(learned.unlimited(), split)}


def fading(name: str, recommender: str, index: int, workdir: Path) -> dict[str, dict]:
    """The weights are learned on two thirds of the training links, and the others come in a random order."""
    config, task = configured(name, **{"fair_graph.recommender": recommender})
    split = task.split(config, index)
    arrivals = np.random.default_rng(index).random(split.train.num_edges) * (1 + GROWTHS[-1])
    first = split.train.keep_edges(arrivals < 1)
    learned = taught_by(
        kept_ranker(f"{name}-early", index, first, workdir), first, config, Trial(split_seed(0, index))
    )
    found = {}
    for growth in GROWTHS:
        later = Split(split.train.keep_edges(arrivals < 1 + growth), split.pairs, split.labels)
        walk = learned.for_graph(later.train)
        found[f"{growth:.0%} more links, plain"] = free_metrics(walk.unlimited(), later)
        found[f"{growth:.0%} more links, learned"] = free_metrics(walk, later)
    return found


TABLES = {"results": (results, RECOMMENDERS), "ablation": (ablation, ABLATIONS), "fading": (fading, ["walk"])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("graphs", nargs="+")
    parser.add_argument("--variants", nargs="+")
    parser.add_argument("--confidence", default="0.9")
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--workdir", type=Path, default=Path("runs/benchmarks"))
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    SETTINGS["lists.confidence"] = arguments.confidence
    measure, variants = TABLES[arguments.table]
    for name in arguments.graphs:
        rows = []
        for variant in arguments.variants or variants:
            for index in range(arguments.splits):
                path = (
                    arguments.workdir
                    / f"{arguments.table}-{arguments.confidence}-{name}-{variant}-{index}.json"
                )
                for label, got in kept(
                    path, functools.partial(measure, name, variant, index, arguments.workdir)
                ).items():
                    own = [key for key in got if " " in key]
                    rows.append({"method": label, **{key: got[key] for key in (*SHOWN, *own)}})
        print_means(f"{name}: {arguments.splits} split(s)", rows)


if __name__ == "__main__":
    main()
