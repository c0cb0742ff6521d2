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
from scipy import sparse, special

from fairadj_jax.data.records import Graph
from fairadj_jax.errors import InputError
from fairadj_jax.io import files
from fairadj_jax.io.changes import Changes
from fairadj_jax.io.sides import is_table_source
from fairadj_jax.io.tables import TableSource, read_table
from fairadj_jax.links.serving.server import Request, Server
from fairadj_jax.links.task import LinkOutcome
from fairadj_jax.lists.floors import Shares
from fairadj_jax.lists.limits import LimitResult, stored_results
from fairadj_jax.metrics.dyadic import link_metrics
from fairadj_jax.runs.folder import RunFolder
from fairadj_jax.runs.served import open_server, save_server, stored_pairs

IdPairs: TypeAlias = "TableSource | Iterable[tuple[Any, Any]] | np.ndarray"

_EXPORTS = ("frame", "scipy", "networkx", "edge_index")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `fit` and `load_model` return.

    Attributes:
        graph: every known edge, held out or not.
        method: the name of the method that was trained.
        metrics: those of the held-out pairs and of the lists, as fractions; NaN where undefined.
        limits: for each of `lists.limits`, its `limit`, `value`, `low`, `high`, `state` and `reason`.
    """

    graph: Graph
    method: str
    metrics: Mapping[str, float]
    limits: Mapping[str, LimitResult]
    _settings: Mapping[str, Any]
    _facts: Mapping[str, Any]
    _server: Server
    _test_table: Callable[[str], pd.DataFrame]
    _save: Callable[[Path], object]

    @property
    def embeddings(self) -> np.ndarray:
        """[N, D], in the order of `graph.node_ids`. D is 0 for a method that learns none."""
        return self._server.scorer.embeddings

    def score(self, pairs: IdPairs) -> np.ndarray:
        """A score between 0 and 1 for each pair of ids, in order.

        Args:
            pairs: A table of sources and targets, or a sequence of such pairs.
        """
        return self._scores(self._server.index.pairs(pairs, "pairs")[1])

    def recommend(
        self,
        k: int | None = None,
        sources: Any = None,
        *,
        block: IdPairs | None = None,
        min_share: Shares | None = None,
        candidates: Any = None,
        offer_held_out: bool = False,
        explain: bool = False,
        new_nodes: TableSource | None = None,
        new_items: TableSource | None = None,
        new_edges: IdPairs | None = None,
    ) -> pd.DataFrame:
        """The k best new links of every node, or of one id or several: source, rank, target, score.

        Args:
            k: None is the run's `lists.k`, which is 10 unless it was set.
            sources: whose lists to make: an id, several, or a frame of them. None is everyone.
            block: pairs never to offer, in either direction.
            min_share: each group's least share of every list, as 0.3 or {"F": 0.3}.
            candidates: the only ids to offer, or a table of them.
            offer_held_out: lets the held-out links be listed, to check the lists against them.
            explain: adds `via`, what joins the two in the graph, and `offset`, what the limits added.
            new_nodes: as for `extended`, which spares reading them at every call.
            new_items: as for `extended`.
            new_edges: as for `extended`.
        """
        server = self._server.extended(Changes(new_nodes, new_items, new_edges))
        index = server.index
        request = Request(
            k,
            None if sources is None else index.sources(sources, is_table=isinstance(sources, pd.DataFrame)),
            None if block is None else index.pairs(block, "block", drop_unknown=True)[1],
            None if candidates is None else index.targets(candidates, is_table_source(candidates)),
            min_share,
            offer_held_out,
            explain,
        )
        blocks = list(server.tables(request))
        return pd.DataFrame({name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]})

    def extended(
        self,
        new_nodes: TableSource | None = None,
        new_edges: IdPairs | None = None,
        *,
        new_items: TableSource | None = None,
        changed_nodes: TableSource | None = None,
        changed_items: TableSource | None = None,
        remove_nodes: Any = None,
        remove_items: Any = None,
        remove_edges: IdPairs | None = None,
        block: IdPairs | None = None,
    ) -> Model:
        """The same model, not trained again, on the graph as it is now. Its metrics stay as they were.

        Args:
            new_nodes: Those who joined, or the new users, with the node table's columns.
            new_edges: The links that were made, with the edge list's columns.
            new_items: The new items, with the columns of the items' table.
            changed_nodes: Rows that take the place of known nodes' profiles, groups included.
            changed_items: The same for known items.
            remove_nodes: The ids, or a table of them, of those who left. Their links go with them.
            remove_items: The same for items.
            remove_edges: The links that ended. They may be suggested again, unless they are blocked.
            block: Pairs never to offer from now on, in either direction.
        """
        given = (changed_nodes, changed_items, remove_nodes, remove_items, remove_edges, block)
        server = self._server.extended(Changes(new_nodes, new_items, new_edges, *given))
        save = functools.partial(
            save_server, server, settings=self._settings, metrics=self.metrics, facts=self._facts
        )
        test_table = (
            self._test_table if remove_nodes is None and remove_items is None else _refuse_test_tables
        )
        return dataclasses.replace(
            self, graph=server.graph, _server=server, _save=save, _test_table=test_table
        )

    def evaluate(self, pairs: IdPairs, labels: ArrayLike | None = None) -> dict[str, float]:
        """The link metrics on other pairs.

        Args:
            pairs: A table of sources and targets, or a sequence of such pairs.
            labels: Which of them are links. Without it, `pairs` has a `label` column.
        """
        table, positions = self._server.index.pairs(pairs, "pairs")
        if labels is not None:
            table = read_table({"label": np.asarray(labels)}, name="labels")
        if len(table) != len(positions):
            raise InputError(f"There are {len(positions):,} pairs but {len(table):,} labels.")
        truth = table.labels(table.require(None, ["label"], "labels"))
        return link_metrics(truth, self._scores(positions), *self.graph.population.pair_kinds(positions))

    def test_scores(self) -> pd.DataFrame:
        """The held-out pairs: source, target, label, score."""
        return self._test_table("test_scores")

    def test_lists(self) -> pd.DataFrame:
        """The lists that `metrics` measures, made from the training links: source, rank, target, score."""
        return self._test_table("test_lists")

    def export(self, format: str = "frame") -> Any:
        """The learned weights, one for each direction of each training link. A source's weights sum to 1.

        Args:
            format: `frame` has source, target and weight, as `fairadj export` writes them. `networkx` is a
                DiGraph. `scipy` is a CSR array with a row for each source, and `edge_index` is PyG's
                (`edge_index`, `edge_weight`). These two go by position in `graph.node_ids`.
        """
        if format not in _EXPORTS:
            raise InputError(f"format is one of {', '.join(_EXPORTS)}; not {format!r}.")
        if format == "frame":
            return pd.DataFrame(self._server.weight_columns())
        if format == "networkx":
            import networkx

            exported = networkx.DiGraph()
            exported.add_nodes_from(self.graph.node_ids.tolist())
            columns = (column.tolist() for column in self._server.weight_columns().values())
            exported.add_weighted_edges_from(zip(*columns, strict=True))
            return exported
        learned = self._server.exported_weights()
        if format == "scipy":
            shape = (self.graph.num_nodes,) * 2
            return sparse.csr_array((learned.weights, (learned.rows, learned.cols)), shape, copy=True)
        return np.stack([learned.rows, learned.cols]).astype(np.int64), learned.weights.astype(np.float32)

    def edge_table(self) -> pd.DataFrame:
        """The learned adjacency: source, target, weight, initial_weight.

        Each row is a message from source to target. A target's weights, its self-loop among them, sum to 1.
        A walk goes the other way, so for a recommender use `export`.
        """
        learned, ids = self._server.adjacency, self.graph.node_ids
        ends = {"source": ids[learned.cols], "target": ids[learned.rows]}
        return pd.DataFrame(ends | {"weight": learned.weights, "initial_weight": learned.initial_weights})

    def edge_index(self) -> tuple[np.ndarray, np.ndarray]:
        """`edge_table` as PyG's `edge_index` and `edge_weight`, by position in `graph.node_ids`."""
        learned = self._server.adjacency
        return np.stack([learned.cols, learned.rows]).astype(np.int64), learned.weights.astype(np.float32)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a run folder, which `load_model` and every command can open.

        Args:
            path: A new or empty folder.
        """
        self._save(files.expanded(path))

    def __repr__(self) -> str:
        shown = [key for key in ("auc", "dp_gap", "ndcg") if np.isfinite(self.metrics.get(key, np.nan))]
        figures = "".join(f", {key} {self.metrics[key]:.3f}" for key in shown)
        return f"Model({self.method}: {self.graph.num_nodes:,} nodes{figures})"

    def _scores(self, pairs: np.ndarray) -> np.ndarray:
        return special.expit(self._server.scorer.logits(pairs))


def load_model(path: str | os.PathLike[str], split: int = 0) -> Model:
    """One split's model from a run folder, whether `fairadj train` or `Model.save` wrote it.

    Args:
        path: The run folder.
        split: Whose model to load.
    """
    return stored_model(RunFolder(files.expanded(path).absolute()), split)


def stored_model(folder: RunFolder, split: int, graph: Graph | None = None) -> Model:
    """`graph` is the folder's graph as the user has it, with ids that need not be text."""
    stored = open_server(folder, split)
    graph = graph or stored.graph

    def test_table(name: str) -> pd.DataFrame:
        if (table := folder.table(split, name)) is None:
            raise InputError(f"Split {split} of {folder.path} has no {name}.csv.")
        columns = dict(
            zip(("source", "target"), graph.node_ids[stored_pairs(table, stored.graph).T], strict=True)
        )
        columns |= {
            column: table.numbers(column).astype(int) for column in {"label", "rank"} & {*table.columns}
        }
        return pd.DataFrame(columns | {"score": table.numbers("score")})[list(table.columns)]

    server, save = dataclasses.replace(stored, graph=graph), functools.partial(_copy_run, folder.path)
    return Model(
        graph,
        server.method,
        folder.split_metrics(split),
        folder.split_limits(split),
        folder.settings(),
        folder.split_facts(split),
        server,
        test_table,
        save,
    )


def fitted_model(graph: Graph, method: str, outcome: LinkOutcome, save: Callable[[Path], object]) -> Model:
    split = outcome.split
    train = dataclasses.replace(split.train, node_ids=graph.node_ids)
    with_own_ids = dataclasses.replace(outcome, split=dataclasses.replace(split, train=train))

    def test_table(name: str) -> pd.DataFrame:
        if not (columns := with_own_ids.tables()[name]):
            raise InputError("The model has no test lists, since lists.k=0 makes none.")
        return pd.DataFrame(columns)

    server = Server.of(method, outcome.fitted, outcome.lists.rule, graph, split.pairs[split.labels])
    limits = stored_results(outcome.facts.get("lists", {}).get("limits", {}))
    return Model(
        graph,
        method,
        outcome.metrics,
        limits,
        outcome.config.to_dict(),
        outcome.facts,
        server,
        test_table,
        save,
    )


def _refuse_test_tables(name: str) -> pd.DataFrame:
    raise InputError(f"{name} may name those who were removed. Take it from the model before that.")


def _copy_run(origin: Path, path: Path) -> None:
    if path.resolve() == origin.resolve():
        return
    if path.exists() and any(path.iterdir()):
        raise InputError(f"{path} is not empty. Choose another folder.")
    shutil.copytree(origin, path, dirs_exist_ok=True)
