"""Pair features from the whole adjacency: EASE's ridge regression, and its leading singular vectors."""

import functools
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from fairadj_jax.links.ranker.family import Columns, FeatureFamily, PairBlock, Slow, Sources, twins
from fairadj_jax.links.ranker.later import DEGREE, SENT
from fairadj_jax.links.scorers.ease import Estimates, ItemWeights, item_weights
from fairadj_jax.links.scorers.matrices import (
    leading_directions,
    reciprocal,
    row_dots,
    scaled,
)

_RIDGE = 3
# Times a user's mean number of items. The first is near EASE's best, and the second favours broad tastes.
_RIDGES_OF_BASKETS = (4, 20)
# Of a user's best score. Items below it are no candidates.
_LEAST_SCORE = 0.002
_PAIRS_IN_CACHE = 1024


class Regression(FeatureFamily):
    """On a small graph: how well a source's other links predict a link to the target."""

    def __init__(self, name: str, matrix: sparse.csr_array, slow: Slow, *, symmetric: bool) -> None:
        self._name, self._matrix, self._symmetric = name, matrix, symmetric
        penalty = penalty_for(matrix)
        self._weights = _weights(name, matrix, penalty, slow)
        self._of_nodes = {f"{name} residual": self._weights.diagonal * penalty}
        self.costs = matrix.shape[1]

    def rows(self, sources: Sources) -> dict[str, Any]:
        own = sources.of(self._matrix, DEGREE if self._symmetric else SENT)
        return {self._name: self._weights.scores(own), f"{self._name} links": own}

    def columns(self, pairs: PairBlock) -> Columns:
        forward = pairs.read(self._name)
        inverse, diagonal = self._weights.inverse, self._weights.diagonal
        weight = -100 * pairs.if_known(inverse[pairs.sources, pairs.targets])
        first, second = diagonal[pairs.sources], diagonal[pairs.targets]
        columns = twins(f"{self._name} weight", np.arcsinh(weight / second), np.arcsinh(weight / first))
        columns[f"{self._name}>"] = np.arcsinh(30 * forward)
        if self._symmetric:  # The matrix commutes with the inverse, so the two ways differ only in scale.
            known = pairs.read(f"{self._name} links")
            columns[f"{self._name}<"] = np.arcsinh(30 * (known + (forward - known) * second / first))
        return columns | pairs.at_ends(self._of_nodes)


class Baskets(FeatureFamily):
    """Users and items: EASE's scores of the catalogue, from several weightings of the user's history."""

    def __init__(
        self, links: sparse.csr_array, strengths: Collection[str], catalogue: np.ndarray, slow: Slow
    ) -> None:
        """`links` has a row for each user."""
        history, self._strengths = links[:, catalogue], strengths
        self._weights, self._smooth = (
            _weights(f"baskets {ridge}", history, ridge * history.nnz / history.shape[0] + 2, slow)
            for ridge in _RIDGES_OF_BASKETS
        )
        self._places = np.full(links.shape[1], -1)
        self._places[catalogue] = np.arange(len(catalogue))
        self._catalogue, self.costs = catalogue.astype(np.int32), len(catalogue)
        self._into_catalogue = sparse.eye_array(links.shape[1], dtype=np.float32, format="csr")[:, catalogue]

    def rows(self, sources: Sources) -> dict[str, Any]:
        histories = {"history": sources.links} | {name: sources.strengths(name) for name in self._strengths}
        histories = {name: own @ self._into_catalogue for name, own in histories.items()}
        rows = {name: Estimates.of(self._weights, own) for name, own in histories.items()}
        rows["smooth history"] = Estimates.of(self._smooth, histories["history"])
        # A request reads few of these, so it works out no more. A block of sources reads most columns.
        return rows if sources.as_row else {name: own.whole() for name, own in rows.items()}

    def retrieval_scores(self, sources: Sources, rows: Mapping[str, Any]) -> list[Any]:
        scores = rows["history"] + rows["recent"] if "recent" in rows else rows["history"]
        scores = scores.whole() if sources.as_row else scores
        kept = np.flatnonzero(scores > _LEAST_SCORE * scores.max(axis=1, keepdims=True, initial=0))
        starts = np.searchsorted(kept, scores.shape[1] * np.arange(len(scores) + 1))
        found = scores.take(kept), self._catalogue[kept % scores.shape[1]], starts.astype(np.int32)
        return [sparse.csr_array(found, (len(scores), len(self._places)))]

    def columns(self, pairs: PairBlock) -> Columns:
        places = np.where(pairs.known[1], self._places[pairs.targets], -1)
        return {
            name: np.arcsinh(20 * np.where(places < 0, 0, pairs.rows[name][pairs.at, places]))
            for name in ("history", *self._strengths, "smooth history")
        }


class Factors(FeatureFamily):
    """Every link, as the leading singular vectors rebuild it. That says something even of distant pairs.

    `matrix` has a row for each source, and `ranks` are the numbers of vectors by name.
    """

    def __init__(
        self, matrix: sparse.csr_array, degrees: np.ndarray, ranks: Mapping[str, int], slow: Slow
    ) -> None:
        def vectors() -> np.ndarray:
            basis = leading_directions(matrix, max(ranks.values()))
            tastes = matrix @ basis
            strongest_first = np.linalg.eigh(tastes.T @ tastes)[1][:, ::-1]
            basis[: len(tastes)] = tastes
            return basis @ strongest_first * np.sqrt(degrees)[:, None]

        self._name, self._ranks = f"{list(ranks)[-1]} factors", ranks
        self._vectors = slow(self._name, vectors)
        self._inverse_lengths = slow(f"{self._name} lengths", lambda: self._over_lengths(self._vectors))
        # A user's vector is the sum of their items', each over its degree.
        self._shares = reciprocal(degrees) if matrix.shape[0] < matrix.shape[1] else None

    def rows(self, sources: Sources) -> dict[str, Any]:
        if self._shares is None or not (sources.own and len(sources.own.targets)):
            return {}
        return {self._name: scaled(sources.links, columns=self._shares) @ self._vectors}

    def columns(self, pairs: PairBlock) -> Columns:
        by_rank, own = (
            np.empty((len(self._ranks), len(pairs.at)), self._vectors.dtype),
            pairs.rows.get(self._name),
        )
        for start in range(0, len(pairs.at), _PAIRS_IN_CACHE):
            part = slice(start, start + _PAIRS_IN_CACHE)
            first = self._vectors.take(pairs.sources[part], axis=0) if own is None else own
            second = self._vectors.take(pairs.targets[part], axis=0)
            by_rank[:, part] = [row_dots(first[:, :rank], second[:, :rank]) for rank in self._ranks.values()]
        first, second = pairs.ends(self._inverse_lengths)
        first = first if own is None else self._over_lengths(own)
        by_rank = pairs.if_known(by_rank) if own is None else by_rank * pairs.known[1]
        columns: Columns = {}
        for name, dots, cosines in zip(self._ranks, by_rank, by_rank * first.T * second.T, strict=True):
            columns |= {f"{name} factors": np.arcsinh(20 * dots), f"cosine of {name} factors": cosines}
        return columns

    def _over_lengths(self, vectors: np.ndarray) -> np.ndarray:
        """[V, ranks] 1 over each vector's length at each rank."""
        return reciprocal(
            np.stack([np.linalg.norm(vectors[:, :rank], axis=1) for rank in self._ranks.values()], 1)
        )


def _weights(name: str, matrix: sparse.csr_array, penalty: float, slow: Slow) -> ItemWeights:
    worked_out = functools.cache(lambda: item_weights(matrix, penalty))
    parts = (
        slow(f"{name} inverse", lambda: worked_out().inverse),
        slow(f"{name} diagonal", lambda: worked_out().diagonal),
    )
    return ItemWeights(*parts, matrix if len(parts[0]) != len(parts[1]) else None)


def penalty_for(matrix: sparse.csr_array) -> float:
    """A ridge penalty in proportion to a typical column's sum of squares."""
    return _RIDGE * float(np.square(matrix.data).sum()) / matrix.shape[1] + 2
