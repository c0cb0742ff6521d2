"""Pair features from how alike two nodes' profiles are, or their neighbours' profiles."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from fairadj_jax.links.ranker.family import Columns, FeatureFamily, PairBlock, Slow, Sources, twins
from fairadj_jax.links.ranker.profiles import Profiles, affinities
from fairadj_jax.links.scorers.matrices import (
    common_entries,
    entries,
    reciprocal,
    row_dots,
    scaled,
    strongest,
    unit_rows,
    with_values,
)

_WIDE_STEPS = 6
_DENSE_LEVELS, _DENSE_SHARES = 16, 2**21
# Stored models choose their candidates by these, so they must stay.
_TRAITS_PER_NODE, _HOLDERS_PER_TRAIT = 8, 32


class Topics(FeatureFamily):
    """Cosines of the profiles in a few dimensions, each as it is or smoothed over the links."""

    def __init__(
        self, profiles: Profiles, links: sparse.csr_array, smoothing: sparse.csr_array, slow: Slow
    ) -> None:
        def views() -> np.ndarray:
            near = wide = smoothing @ (smoothing @ profiles.topics)
            for _ in range(_WIDE_STEPS - 2):
                wide = smoothing @ wide
            return np.stack([profiles.topics, *map(unit_rows, (links @ profiles.topics, near, wide))])

        self._own, self._around, *smoothed = slow("topics", views)
        self._smoothed = dict(zip(("topics after 2", f"topics after {_WIDE_STEPS}"), smoothed, strict=True))
        self._of_nodes = {"like its neighbours": row_dots(self._own, self._around)}

    def rows(self, sources: Sources) -> dict[str, Any]:
        views = {"around": self._own} | self._smoothed if sources.is_fresh else {}
        return {name: unit_rows(sources.links @ vectors) for name, vectors in views.items()}

    def columns(self, pairs: PairBlock) -> Columns:
        own, around = pairs.ends(self._own), pairs.ends(self._around, "around")
        return (
            {"topics": row_dots(*own), "topics around both": row_dots(*around)}
            | twins("topics around", row_dots(around[0], own[1]), row_dots(own[0], around[1]))
            | {name: row_dots(*pairs.ends(vectors, name)) for name, vectors in self._smoothed.items()}
            | pairs.at_ends(self._of_nodes)
        )


class Traits(FeatureFamily):
    """The traits that two nodes share, weighted by their rarity, and by how often links share them."""

    def __init__(self, profiles: Profiles, links: sparse.csr_array, slow: Slow) -> None:
        self._traits = traits = profiles.traits
        reach = traits.T @ links.sum(axis=1)
        shared = slow("shared traits", lambda: (links @ traits).multiply(traits).sum(axis=0))
        by_chance = reach / max(links.nnz, 1)
        # Two imagined links, which share the trait a little more often than chance, steady a rare trait.
        telling = np.log1p((shared + 2) / (reach * by_chance + 7 * (by_chance + 0.02))) ** 2
        self._weights = np.column_stack([reciprocal(traits.sum(axis=0)), telling]).astype(np.float32)
        self._scale = np.sqrt(reciprocal(traits @ telling))
        self._of_nodes = {"traits": np.log1p(traits.sum(axis=1))}

    def columns(self, pairs: PairBlock) -> Columns:
        rare, telling = pairs.if_known(
            common_entries(self._traits, pairs.sources, pairs.targets, self._weights).T
        )
        telling = 3 * telling * self._scale[pairs.sources] * self._scale[pairs.targets]
        shared = {"rare traits": np.arcsinh(10 * rare), "telling traits": np.arcsinh(telling)}
        return shared | pairs.at_ends(self._of_nodes)


class TraitHolders(FeatureFamily):
    """Candidates alone: the nodes that most attract people with a source's strongest traits.

    On a large graph, paths and lookalikes reach too few nodes to find the favourites of a source's kind.
    """

    def __init__(self, vectors: sparse.csr_array, links: sparse.csr_array, slow: Slow) -> None:
        self._traits = own = slow("strongest traits", lambda: strongest(vectors, _TRAITS_PER_NODE))
        self._holders = slow("holders", lambda: strongest((own + links @ own).T.tocsr(), _HOLDERS_PER_TRAIT))

    def retrieval_scores(self, sources: Sources, rows: Mapping[str, Any]) -> list[Any]:
        return [sources.of(self._traits) @ self._holders]


class Lookalikes(FeatureFamily):
    """The profiles' exact cosine, and votes by each end's links to the lookalikes of the other."""

    def __init__(self, profiles: Profiles, links: sparse.csr_array, slow: Slow) -> None:
        self._profiles, self._links = profiles, links
        lookalikes = slow("lookalikes", lambda: profiles.lookalikes)
        self._by_rank = slow("cosines by rank", lambda: profiles.cosines_by_rank.T.copy())
        # Most cosines are near 0 once sharpened, so that a few close ones outweigh many vague ones.
        self._sharp = with_values(lookalikes, 300 * lookalikes.data**4)
        self.costs = links @ np.diff(self._sharp.indptr)
        self._of_nodes = {
            "best cosine": self._by_rank[:, 0].copy(),
            "good cosine": self._by_rank[:, 3].copy(),
        }

    def rows(self, sources: Sources) -> dict[str, Any]:
        own = sources.of(self._sharp)
        around = sources.times(sources.links, self._sharp), sources.times(own, self._links)
        return twins("resemblance around", *around) | {"resemblance": own}

    def retrieval_scores(self, sources: Sources, rows: Mapping[str, Any]) -> list[Any]:
        scores = rows["resemblance"] + (rows["resemblance around>"] + rows["resemblance around<"]) * 0.25
        scores = scores.summed() if sources.as_row else scores
        return [with_values(scores, np.sqrt(scores.data))]

    def columns(self, pairs: PairBlock) -> Columns:
        cosines = pairs.if_known(self._profiles.cosines(pairs.sources, pairs.targets))
        ranks = (np.sum(cosines[:, None] > own - 1e-5, axis=1) for own in pairs.ends(self._by_rank))
        around = {
            name: np.arcsinh(pairs.read(name)) for name in ("resemblance around>", "resemblance around<")
        }
        return {"cosine": cosines} | twins("cosine rank", *ranks) | around | pairs.at_ends(self._of_nodes)


class Field(FeatureFamily):
    """One field of the profile, such as a town: whether the ends share it, and their neighbours do."""

    def __init__(self, name: str, levels: np.ndarray, links: sparse.csr_array, arcs: np.ndarray) -> None:
        self._name, self._levels = name, levels
        sizes, known = np.bincount(levels), np.flatnonzero(levels).astype(np.int32)
        self._rarity = np.log(len(levels) / np.maximum(sizes, 1), dtype=np.float32)
        self._rarity[0] = 0
        self._affinities = affinities(levels[arcs[:, 0]], levels[arcs[:, 1]], len(sizes))
        one_hot = sparse.csr_array(
            (np.ones(len(known), np.float32), (known, levels[known])), (len(levels), len(sizes))
        )
        self._shares = scaled(links @ one_hot, rows=1 / (np.diff(links.indptr) + 2)).sqrt()
        if len(sizes) <= _DENSE_LEVELS or len(sizes) * len(levels) <= _DENSE_SHARES:  # Far quicker to read.
            self._shares = self._shares.toarray()
        self._of_nodes = {f"{name} loyalty": self._shares[np.arange(len(levels)), levels]}

    def rows(self, sources: Sources) -> dict[str, Any]:
        if not sources.is_fresh:
            return {}
        counts = np.bincount(self._levels[sources.links.indices], sources.links.data, len(self._rarity))
        return {self._name: np.sqrt(np.append(0, counts[1:]) / (counts.sum() + 2))}

    def columns(self, pairs: PairBlock) -> Columns:
        first, second = pairs.ends(self._levels)
        shares = [
            pairs.if_known(entries(self._shares, *way))
            for way in ((pairs.sources, second), (pairs.targets, first))
        ]
        shares[0] = pairs.rows[self._name][second] if self._name in pairs.rows else shares[0]
        return (
            {f"{self._name} match": (first == second) * self._rarity[first]}
            | {f"{self._name} affinity": self._affinities[first, second]}
            | twins(f"{self._name} share", *shares)
            | pairs.at_ends(self._of_nodes)
        )
