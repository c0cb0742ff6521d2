"""Which methods take which kind of graph."""

from fairadj_jax.data.records import Graph
from fairadj_jax.errors import InputError
from fairadj_jax.links.method import LinkMethod
from fairadj_jax.links.methods import METHODS
from fairadj_jax.links.methods.popularity import Popularity
from fairadj_jax.links.methods.resource_allocation import ResourceAllocation
from fairadj_jax.links.scorer import Scorer

_IN_WORDS = {
    "undirected": "an undirected graph",
    "directed": "directed links",
    "user_item": "users and items",
}


def refuse_other_kind(method: LinkMethod, graph: Graph) -> None:
    if graph.kind not in method.graphs:
        able = [name for name, other in METHODS.items() if graph.kind in other.graphs]
        raise InputError(
            f"method={method.name} cannot take {_IN_WORDS[graph.kind]}. These can: {', '.join(able)}."
        )


def heuristic_for(graph: Graph) -> tuple[str, Scorer]:
    """The name and the scorer of the rule that needs no training, which every run shows beside its own."""
    if graph.kind == "user_item":
        return "popularity", Popularity.for_graph(graph)
    return "resource_allocation", ResourceAllocation.for_graph(graph)
