"""What a team with timed links deploys first: what is popular now, and the neighbours of recent items.

A link counts half for each half-life of its age. Both are shares of all the links, so time needs no unit.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from ml_collections import FrozenConfigDict

from fairadj_jax.config.setting import Setting
from fairadj_jax.data.adjacency import recent_links
from fairadj_jax.data.population import KINDS
from fairadj_jax.data.records import Graph
from fairadj_jax.data.splits import hold_out_validation
from fairadj_jax.errors import InputError
from fairadj_jax.links.method import LinkMethod
from fairadj_jax.links.methods.popularity import Popularity
from fairadj_jax.links.methods.tuning import climb
from fairadj_jax.links.scorers.base import FILLER, Scorer
from fairadj_jax.training.trial import Trial

# A setting from 0 to 1 stands for a half-life from the first of these to the second, geometrically.
_LONGEST, _SHORTEST = 4.0, 1 / 512
_START, _STEPS = 0.5, (0.2, 0.1, 0.05)


@dataclasses.dataclass(frozen=True, eq=False)
class RecentPopularity(Popularity):
    """A pair's logit is log(the recent links that its target receives / the number of nodes)."""

    half_life: float

    @classmethod
    def fitted(cls, graph: Graph, half_life: float) -> Self:
        received = recent_links(graph, half_life).sum(axis=0)
        return cls(np.log((FILLER + received) / graph.num_nodes), half_life)

    @classmethod
    def tuned(cls, graph: Graph, fraction: float = 0.1, seed: int = 0) -> Self:
        return tuned(lambda graph, x: cls.fitted(graph, half_life_at(x)), 1, graph, fraction, seed)

    @property
    def facts(self) -> Mapping[str, Any]:  # type: ignore[override]
        return {"half_life": self.half_life}

    def for_graph(self, graph: Graph) -> Self:  # type: ignore[override]
        return self.fitted(graph, self.half_life)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return super().to_arrays() | {"half_life": np.array(self.half_life)}


class ItemNeighbours(Scorer):
    """The sum, over a source's recent targets, of their cosine with a target among everyone's recent links.

    Both half-lives are tuned, and so is how much of the cosine's divisor falls on the target.
    What is popular now fills a list. It is a baseline of the backtest, and is not saved.
    """

    takes_new_links, learns_per_node = True, False

    def __init__(self, graph: Graph, *settings: float) -> None:
        own, others, on_target = self._settings = settings
        self._own, links = recent_links(graph, half_life_at(own)), recent_links(graph, half_life_at(others))
        self._popular = links.sum(axis=0)
        norms, links = 1 + self._popular, links.sqrt()
        self._to_users = (links * norms ** (on_target - 1)).T.tocsr()
        self._to_items = links * norms**-on_target

    @classmethod
    def tuned(cls, graph: Graph, fraction: float = 0.1, seed: int = 0) -> Self:
        return tuned(cls, 3, graph, fraction, seed)

    @property
    def num_nodes(self) -> int:
        return len(self._popular)

    def for_graph(self, graph: Graph) -> Self:
        return type(self)(graph, *self._settings)

    def rows(self, sources: np.ndarray) -> np.ndarray:
        return (self._own[sources] @ self._to_users @ self._to_items).toarray() + FILLER * self._popular


def half_life_at(setting: float) -> float:
    return _LONGEST * (_SHORTEST / _LONGEST) ** setting


def tuned(fit: Callable[..., Any], count: int, graph: Graph, fraction: float, seed: int) -> Any:
    """`fit(graph, *settings)`, with so many settings from 0 to 1 chosen on the latest links."""
    settings, num_pairs = np.full(count, _START), len(graph.sources) * graph.offered.sum() // 2
    if not 1 <= fraction * graph.num_listings < num_pairs - graph.num_edges:  # None can be held out.
        return fit(graph, *settings)
    moves = [sign * step * axis for step in _STEPS for axis in np.eye(count) for sign in (-1, 1)]
    return fit(graph, *climb(fit, hold_out_validation(graph, fraction, seed), seed, settings, moves, most=1))


def _fit(graph: Graph, config: FrozenConfigDict, trial: Trial) -> RecentPopularity:
    if graph.edge_times is None:
        raise InputError("method=recent_popularity needs times. Name their column in data.timestamp.")
    if half_life := config.recent_popularity.half_life:
        return RecentPopularity.fitted(graph, half_life)
    return RecentPopularity.tuned(graph, config.data.validation_fraction, trial.seed)


_HALF_LIFE = "The share of all links after which one counts half; else chosen on validation links."
METHOD = LinkMethod(
    name="recent_popularity",
    fit=_fit,
    graphs=KINDS,
    load=lambda arrays: RecentPopularity(arrays["target_logits"], float(arrays["half_life"])),
    settings={"recent_popularity.half_life": Setting(float, None, _HALF_LIFE, above=0)},
)
