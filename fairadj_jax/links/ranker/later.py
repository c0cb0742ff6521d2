"""The links that have come since the ranker's slow part was worked out, and what they change at once."""

import collections
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

DEGREE, SENT, RECEIVED = "degree", "sent", "received"
# A link's part in its ends' pace falls by a factor of e for each such share of the links that follow it.
PACES = {"burst": 0.007, "pace": 0.1}


class OwnLinks(NamedTuple):
    """One node's [L] later links, oldest first.

    Attributes:
        targets: their other ends.
        ages: how many links have come since each.
        values: what each adds, as of now, to the node's `DEGREE`, `SENT`, `RECEIVED` and each strength.
    """

    targets: np.ndarray
    ages: np.ndarray
    values: Mapping[str, np.ndarray]


class LaterLinks:
    """A link costs the same to add however large the graph is. Nodes from `num_known` on are new.

    Args:
        memories: for each strength and pace, the number of links in which it falls by a factor of e.
    """

    def __init__(self, num_known: int, memories: Mapping[str, float]) -> None:
        self.num_known, self.count = num_known, 0
        memories = dict.fromkeys((DEGREE, SENT, RECEIVED), math.inf) | dict(memories)
        self._places = {name: place for place, name in enumerate(memories)}
        self._rates = 1 / np.array([*memories.values()])
        self._links: dict[int, list[tuple[float, ...]]] = collections.defaultdict(list)
        # For each node, the count at its latest link, and then its totals as of that link.
        self._totals = np.zeros((num_known + 1, 1 + len(memories)))

    def add(self, source: int, target: int, values: Mapping[str, float]) -> None:
        """`values` are what the link adds to the totals of both its ends."""
        if (lacking := max(source, target) + 2 - len(self._totals)) > 0:
            self._totals = np.pad(self._totals, ((0, lacking + len(self._totals) // 8), (0, 0)))
        self.count += 1
        for node, other, way in ((source, target, SENT), (target, source, RECEIVED)):
            added = [float(name == way) + values.get(name, 0) for name in self._places]
            self._totals[node] = self.count, *(self._faded(self._totals[node]) + added)
            self._links[node].append((other, self.count, *added))

    def of(self, node: int) -> OwnLinks:
        links = np.array(self._links.get(node, ())).reshape(-1, 2 + len(self._places))
        values = dict(zip(self._places, self._faded(links[:, 1:]).T, strict=True))
        return OwnLinks(links[:, 0].astype(np.int64), self.count - links[:, 1], values)

    def totals(self, nodes: np.ndarray) -> dict[str, np.ndarray]:
        """What the later links add to each total of these nodes."""
        totals = self._faded(self._totals.take(nodes, axis=0, mode="clip"))  # The last row stays empty.
        return dict(zip(self._places, totals.T, strict=True))

    def fading(self, name: str) -> float:
        """What is left of the older links' values."""
        return math.exp(-self.count * self._rates[self._places[name]])

    def _faded(self, stamped: np.ndarray) -> np.ndarray:
        return stamped[..., 1:] * np.exp((stamped[..., :1] - self.count) * self._rates)
