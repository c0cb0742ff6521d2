"""A trained link predictor, which speaks in the user's own ids."""

from __future__ import annotations

import dataclasses
import functools
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from fairadj_jax.data.records import Graph, pair_kinds
from fairadj_jax.errors import InputError
from fairadj_jax.io.ids import NodeIndex
from fairadj_jax.io.mentions import read_listed_pairs
from fairadj_jax.io.tables import TableSource, read_table
from fairadj_jax.links.fitted import EdgeWeights, Fitted
from fairadj_jax.links.scorer import Scorer
from fairadj_jax.links.serving import top_links
from fairadj_jax.lists.floors import Shares
from fairadj_jax.metrics.dyadic import link_metrics
from fairadj_jax.runs.folder import RunFolder

IdPairs: TypeAlias = "TableSource | Iterable[tuple[Any, Any]] | np.ndarray"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `fit` and `load_model` return.

    Attributes:
        graph: every known edge, held out or not. A loaded model's graph has no features.
        metrics: the link metrics on the held-out pairs, as fractions; NaN where undefined.
    """

    graph: Graph
    method: str
    metrics: Mapping[str, float]
    _fitted: Scorer
    _test_pairs: np.ndarray
    _test_labels: np.ndarray
    _save: Callable[[Path], object]

    @property
    def embeddings(self) -> np.ndarray:
        """[N, D], in the order of `graph.node_ids`."""
        return self._fitted.embeddings

    def score(self, pairs: IdPairs) -> np.ndarray:
        """A score between 0 and 1 for each pair of ids, in order."""
        return self._scores(read_listed_pairs(pairs, self._index, "pairs")[1])

    def recommend(
        self,
        k: int = 10,
        sources: Any = None,
        *,
        block: IdPairs | None = None,
        min_share: Shares | None = None,
    ) -> pd.DataFrame:
        """The k best new links of every node, or of one id or several: source, rank, target, score.

        Args:
            block: pairs never to offer, in either direction.
            min_share: each group's least share of every list, as 0.3 or {"F": 0.3}.
        """
        if sources is not None:
            is_one = isinstance(sources, str) or not isinstance(sources, Iterable)
            sources = self._index.require([sources] if is_one else list(sources))
        blocked = (
            None if block is None else read_listed_pairs(block, self._index, "block", drop_unknown=True)[1]
        )
        blocks = top_links(self.graph, self._fitted, k, sources, blocked, min_share)
        return pd.concat(map(pd.DataFrame, blocks), ignore_index=True)

    def evaluate(self, pairs: IdPairs, labels: ArrayLike | None = None) -> dict[str, float]:
        """The link metrics on other pairs. Without `labels`, `pairs` is a table with a `label` column."""
        table, positions = read_listed_pairs(pairs, self._index, "pairs")
        if labels is not None:
            table = read_table({"label": np.asarray(labels)}, name="labels")
        if len(table) != len(positions):
            raise InputError(f"There are {len(positions):,} pairs but {len(table):,} labels.")
        truth = table.labels(table.require(None, ["label"], "labels"))
        return link_metrics(truth, self._scores(positions), *pair_kinds(self.graph.groups, positions))

    def test_scores(self) -> pd.DataFrame:
        """The held-out pairs: source, target, label, score."""
        source, target = self.graph.node_ids[self._test_pairs.T]
        label, score = self._test_labels.astype(int), self._scores(self._test_pairs)
        return pd.DataFrame({"source": source, "target": target, "label": label, "score": score})

    def edge_table(self) -> pd.DataFrame:
        """The learned adjacency: source, target, weight, initial_weight.

        Each row is a message from source to target. A target's weights, its self-loop among them, sum to 1.
        """
        learned, ids = self._adjacency(), self.graph.node_ids
        ends = {"source": ids[learned.cols], "target": ids[learned.rows]}
        return pd.DataFrame(ends | {"weight": learned.weights, "initial_weight": learned.initial_weights})

    def edge_index(self) -> tuple[np.ndarray, np.ndarray]:
        """`edge_table` as PyG's `edge_index` and `edge_weight`, by position in `graph.node_ids`."""
        learned = self._adjacency()
        return np.stack([learned.cols, learned.rows]).astype(np.int64), learned.weights.astype(np.float32)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a run folder, which `load_model` and every command can open."""
        self._save(Path(path))

    def __repr__(self) -> str:
        figures = "".join(
            f", {key} {self.metrics[key]:.3f}" for key in ("auc", "dp_gap") if len(self._test_pairs)
        )
        return f"Model({self.method}: {self.graph.num_nodes:,} nodes{figures})"

    @functools.cached_property
    def _index(self) -> NodeIndex:
        return NodeIndex(self.graph.node_ids, "the model's graph")

    def _scores(self, pairs: np.ndarray) -> np.ndarray:
        return special.expit(self._fitted.logits(pairs))

    def _adjacency(self) -> EdgeWeights:
        if not isinstance(self._fitted, Fitted) or self._fitted.adjacency is None:
            raise InputError(f"{self.method} learns no adjacency. fairadj and fairadj_plus do.")
        return self._fitted.adjacency


def load_model(path: str | os.PathLike[str], split: int = 0) -> Model:
    """One split's model from a run folder, whether `fairadj train` or `Model.save` wrote it."""
    folder = RunFolder(Path(path).absolute())
    fitted, graph = folder.scorer(split), folder.graph()
    if (scored := folder.table(split, "test_scores")) is None:
        raise InputError(f"Split {split} of {path} has lost its test scores.")
    table, pairs = NodeIndex(graph.node_ids, str(path)).locate(scored, ("source", "target"))
    settings = folder.settings()
    method = settings.get("own_method") or settings["method"]
    save = functools.partial(_copy_run, folder.path)
    return Model(graph, method, folder.split_metrics(split), fitted, pairs, table.labels("label"), save)


def _copy_run(origin: Path, path: Path) -> None:
    if path.resolve() == origin.resolve():
        return
    if path.exists() and any(path.iterdir()):
        raise InputError(f"{path} is not empty. Choose another folder.")
    shutil.copytree(origin, path, dirs_exist_ok=True)
