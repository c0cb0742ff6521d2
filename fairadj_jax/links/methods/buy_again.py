"""Where links repeat, the baseline to beat: a source's own targets by a fading count, then what sells now."""

import dataclasses
from typing import Self

import numpy as np
from scipy import sparse

from fairadj_jax.data.adjacency import recent_links
from fairadj_jax.data.records import Graph
from fairadj_jax.data.splits import hold_out_validation
from fairadj_jax.errors import InputError
from fairadj_jax.links.methods.tuning import climb
from fairadj_jax.links.scorers.base import Scorer

# Half-lives are shares of the listings. The one that is tuned is this, halved up to so many times.
_LONGEST, _USUAL_HALVINGS, _MOST_HALVINGS, _OF_POPULARITY = 4.0, 5.0, 14, 0.1
_VALIDATION_SHARE = 0.1


@dataclasses.dataclass(frozen=True, eq=False)
class BuyAgain(Scorer):
    """`counts` is [N, N], and 1 or more for each known link. `popularity` is [N], and below 1."""

    takes_new_links, learns_per_node = True, False

    counts: sparse.csr_array
    popularity: np.ndarray
    halvings: float

    @classmethod
    def of(cls, graph: Graph, halvings: float) -> Self:
        counts = recent_links(graph, _LONGEST / 2**halvings)
        counts.data = 1 + counts.data**0.05  # The root keeps the faintest counts apart beside the 1.
        recent = 1 + recent_links(graph, _OF_POPULARITY).sum(axis=0)
        return cls(counts, recent / (1 + recent.max()), halvings)

    @classmethod
    def tuned(cls, graph: Graph) -> Self:
        """With the half-life that does best on the latest links."""
        try:
            fold = hold_out_validation(graph, _VALIDATION_SHARE, 0)
        except InputError:  # The graph is too small or too dense.
            return cls.of(graph, _USUAL_HALVINGS)
        return cls.of(
            graph, *climb(cls.of, fold, 0, np.array([_USUAL_HALVINGS]), ([1], [-1]), _MOST_HALVINGS)
        )

    @property
    def num_nodes(self) -> int:
        return len(self.popularity)

    def for_graph(self, graph: Graph) -> Self:
        return self.of(graph, self.halvings)

    def rows(self, sources: np.ndarray) -> np.ndarray:
        return np.maximum(self.counts[sources].toarray(), self.popularity)
