"""Evidence from how alike two nodes' profiles are, or their neighbours' profiles."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from fairadj_jax.links.ranker.evidence import Columns, Evidence, Pairs, twins
from fairadj_jax.links.ranker.matrices import (
    Rows,
    entries,
    reciprocal,
    row_dots,
    scaled,
    strongest,
    times_dense,
    unit_rows,
)
from fairadj_jax.links.ranker.profiles import Profiles, affinities

_WIDE_STEPS = 6
_TRAITS_PER_NODE, _NODES_PER_TRAIT = 8, 32


class Topics(Evidence):
    """Cosines of the profiles in a few dimensions, each as it is or smoothed over the links."""

    def __init__(self, profiles: Profiles, links: sparse.csr_array, smoothing: sparse.csr_array) -> None:
        self._own, self._around = profiles.topics, unit_rows(links @ profiles.topics)
        self._smoothed, smoothed = {}, profiles.topics
        for steps in range(1, _WIDE_STEPS + 1):
            smoothed = smoothing @ smoothed
            if steps in (2, _WIDE_STEPS):
                self._smoothed[f"topics after {steps}"] = unit_rows(smoothed)
        self._of_nodes = {"like its neighbours": row_dots(self._own, self._around)}

    def columns(self, pairs: Pairs) -> Columns:
        def at_ends(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return vectors.take(pairs.sources, axis=0), vectors.take(pairs.targets, axis=0)

        own, around = at_ends(self._own), at_ends(self._around)
        return (
            {"topics": row_dots(*own), "topics around both": row_dots(*around)}
            | twins("topics around", row_dots(around[0], own[1]), row_dots(own[0], around[1]))
            | {name: row_dots(*at_ends(vectors)) for name, vectors in self._smoothed.items()}
            | pairs.at_ends(self._of_nodes)
        )


class Traits(Evidence):
    """The traits that two nodes share, weighted by their rarity, and by how often links share them."""

    def __init__(self, profiles: Profiles, links: sparse.csr_array) -> None:
        self._traits = traits = profiles.traits
        reach, shared = traits.T @ links.sum(axis=1), (links @ traits).multiply(traits).sum(axis=0)
        by_chance = reach / max(links.nnz, 1)
        # Two imagined links, which share the trait a little more often than chance, steady a rare trait.
        telling = np.log1p((shared + 2) / (reach * by_chance + 7 * (by_chance + 0.02))) ** 2
        self._weights = np.column_stack([reciprocal(traits.sum(axis=0)), telling]).astype(np.float32)
        self._scale = np.sqrt(reciprocal(traits @ telling))
        self._of_nodes = {"traits": np.log1p(traits.sum(axis=1))}

    def columns(self, pairs: Pairs) -> Columns:
        rare, telling = (self._traits[pairs.sources].multiply(self._traits[pairs.targets]) @ self._weights).T
        return {
            "rare traits": np.arcsinh(10 * rare),
            "telling traits": np.arcsinh(
                3 * telling * self._scale[pairs.sources] * self._scale[pairs.targets]
            ),
        } | pairs.at_ends(self._of_nodes)


class TraitLeads(Evidence):
    """On a large graph: leads to the nodes that have, or attract, a source's strongest features."""

    def __init__(self, profiles: Profiles, links: sparse.csr_array) -> None:
        self._traits = strongest(profiles.vectors, _TRAITS_PER_NODE)
        self._holders = strongest((self._traits + links @ self._traits).T.tocsr(), _NODES_PER_TRAIT)

    def leads(self, sources: np.ndarray, rows: Mapping[str, Rows]) -> list[Rows]:
        return [self._traits[sources] @ self._holders]


class Cosines(Evidence):
    """On a small graph: the profiles' exact cosine, and each end's neighbours who resemble the other."""

    def __init__(self, profiles: Profiles, links: sparse.csr_array) -> None:
        self._profiles = profiles
        self._around = times_dense(links, profiles.resemblances)
        highest = profiles.highest_cosines
        self._of_nodes = {"best cosine": highest[:, 0], "good cosine": highest[:, 3]}

    def leads(self, sources: np.ndarray, rows: Mapping[str, Rows]) -> list[Rows]:
        around = self._around[sources] + self._around.take(sources, axis=1).T
        return [np.sqrt(self._profiles.resemblances[sources] + around / 4)]

    def columns(self, pairs: Pairs) -> Columns:
        ways = (pairs.sources, pairs.targets), (pairs.targets, pairs.sources)
        cosines, highest = self._profiles.cosines[ways[0]], self._profiles.highest_cosines
        ranks = (np.sum(cosines[:, None] > highest[way[0]] - 1e-5, axis=1) for way in ways)
        return (
            {"cosine": cosines}
            | twins("cosine rank", *ranks)
            | twins("resemblance around", *(np.arcsinh(self._around[way]) for way in ways))
            | pairs.at_ends(self._of_nodes)
        )


class Field(Evidence):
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
        self._of_nodes = {f"{name} loyalty": self._shares[np.arange(len(levels)), levels]}

    def columns(self, pairs: Pairs) -> Columns:
        first, second = self._levels[pairs.sources], self._levels[pairs.targets]
        shares = entries(self._shares, pairs.sources, second), entries(self._shares, pairs.targets, first)
        return (
            {f"{self._name} match": (first == second) * self._rarity[first]}
            | {f"{self._name} affinity": self._affinities[first, second]}
            | twins(f"{self._name} share", *shares)
            | pairs.at_ends(self._of_nodes)
        )
