"""The loop of suggestion and acceptance: what rounds of a run's lists do to its graph."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fairadj_jax.data.adjacency import forbidden_matrix
from fairadj_jax.data.growth import NewEdges, with_edges
from fairadj_jax.errors import InputError, option
from fairadj_jax.links.evaluation.limits import listed_sources, requirements
from fairadj_jax.links.methods import heuristic_for
from fairadj_jax.links.scorers.base import Inductive, Scorer
from fairadj_jax.links.scorers.walk import WeightedWalk
from fairadj_jax.links.serving.listing import Lister, ListRule
from fairadj_jax.links.serving.server import Server
from fairadj_jax.lists.candidates import Candidates, pair_noise
from fairadj_jax.lists.offsets import Offsets
from fairadj_jax.lists.solver import fit_offsets
from fairadj_jax.metrics.lists import attention, measure_lists, occurrence
from fairadj_jax.metrics.network import network_figures

ACCEPTANCE = {
    "position": (
        "a suggestion of rank r is accepted with a chance in proportion to 1/log₂(r + 1), "
        "one a list on average"
    ),
    "first": "the top suggestion is accepted",
    "replay": "a suggestion is accepted if it is a true link that the run held out",
}
Policy = tuple[Scorer, ListRule]


@dataclasses.dataclass(frozen=True)
class Loop:
    """How the rounds go.

    Attributes:
        accept: one of ACCEPTANCE.
        share: of the people, who are shown their list in a round.
        refit_every: after so many rounds the limits are fitted again; 0 is never.
        confidence, validation_fraction: the run's own, for that fit.
    """

    rounds: int = 20
    accept: str = "position"
    share: float = 0.2
    k: int = 10
    refit_every: int = 0
    repeats: int = 3
    seed: int = 0
    confidence: float | None = None
    validation_fraction: float = 0.1


def policies_of(server: Server) -> dict[str, Policy]:
    """The run's limited lists if it has limits, its free lists, and the heuristic's."""
    if not isinstance(server.scorer, Inductive):
        raise InputError(f"{server.method} cannot take new links without training again. method=ranker can.")
    free, (name, heuristic) = (
        dataclasses.replace(server.rule, limits={}, offsets=Offsets()),
        heuristic_for(server.seen),
    )
    limited = {"limited": (server.scorer, server.rule)} if server.rule.limits else {}
    scorer = server.scorer
    unlimited = scorer.on_plain_graph() if isinstance(scorer, WeightedWalk) and limited else scorer
    return limited | {"free": (unlimited, free), name: (heuristic, free)}


def simulate(
    server: Server, policies: dict[str, Policy], loop: Loop, report: Callable[[float], None] = lambda _: None
) -> list[dict[str, Any]]:
    """A row for each policy, repeat and round. Within a repeat every policy meets the same draws."""
    if loop.accept == "replay" and server.seen.num_edges == server.graph.num_edges:
        raise InputError(f"{option('accept')}=replay needs held-out links, and this run has none.")
    if loop.refit_every and isinstance(server.scorer, WeightedWalk):
        raise InputError(f"{option('refit_every')} fits offsets again, and {server.method} has none.")
    rows: list[dict[str, Any]] = []
    for name, policy in policies.items():
        for repeat in range(loop.repeats):
            for number, figures in enumerate(rounds(server, policy, loop, repeat)):
                rows.append({"policy": name, "repeat": repeat, "round": number, **figures})
                report(len(rows) / (len(policies) * loop.repeats * (loop.rounds + 1)))
    return rows


def rounds(server: Server, policy: Policy, loop: Loop, repeat: int) -> Iterator[dict[str, float]]:
    """The figures at the start and after each round: of the graph, and of everyone's lists on it.

    It starts from the links that the model has seen. The held-out ones stand for links yet to be made.
    """
    (scorer, rule), graph, size = policy, server.seen, server.seen.num_nodes
    assert isinstance(scorer, Inductive)
    unmade = graph.arcs(server.graph.without(graph.edges).edges)
    barred, measured, accepted = forbidden_matrix(graph, graph.declined), listed_sources(graph, rule), 0
    for number in range(loop.rounds + 1):
        lister = Lister(scorer.for_graph(rule.visible(graph)), graph, rule, loop.k, barred)
        if rule.limits and loop.refit_every and number and number % loop.refit_every == 0:
            required = requirements(lister, loop.confidence, loop.validation_fraction, scorer.for_graph)
            rule = dataclasses.replace(
                rule, offsets=fit_offsets(required, lister.shortlists(measured), lister.kinds).offsets
            )
            lister = dataclasses.replace(lister, rule=rule)
        seed = int(np.random.SeedSequence([loop.seed, repeat, number]).generate_state(1)[0])
        active = graph.sources[pair_noise(graph.sources, 0, seed) < loop.share]
        entries = Candidates.joined(
            block.entries for block in lister.lists(np.union1d(measured, active))
        ).pairs
        unmade = unmade[~barred[unmade[:, 0], unmade[:, 1]]] if len(unmade) else unmade
        pairs, links = (rows[np.isin(rows[:, 0], measured)] for rows in (entries, unmade))
        of_lists = measure_lists(pairs, links, graph.population, loop.k, measured)
        yield {"accepted": accepted, **network_figures(graph), **of_lists}

        shown = entries[np.isin(entries[:, 0], active)]
        ranks = occurrence(shown[:, 0])
        if loop.accept == "replay":
            takes = np.isin(shown @ np.array([size, 1]), unmade @ np.array([size, 1]))
        else:
            chances = attention(ranks) / attention(np.arange(loop.k)).sum()
            takes = (
                ranks == 0 if loop.accept == "first" else pair_noise(shown[:, 0], 1 + ranks, seed) < chances
            )
        grown = with_edges(graph, NewEdges(shown[takes]))
        # A refused suggestion is not made again, though the other end may yet be offered the pair.
        refused = forbidden_matrix(dataclasses.replace(graph, edges=shown, directed=True, num_users=None))
        barred = barred + refused + forbidden_matrix(grown)
        graph, accepted = grown, grown.num_edges - graph.num_edges
