"""A split's lists, measured on its held-out links: beside a heuristic's, and with and without its limits."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from fairadj_jax.data.adjacency import forbidden_matrix
from fairadj_jax.data.population import Population
from fairadj_jax.data.splits import Split
from fairadj_jax.errors import notice
from fairadj_jax.links.evaluation.limits import listed_sources
from fairadj_jax.links.evaluation.weights import describe_weights
from fairadj_jax.links.methods import heuristic_for
from fairadj_jax.links.scorers.base import Scorer
from fairadj_jax.links.scorers.walk import WeightedWalk
from fairadj_jax.links.serving.listing import Lister, ListRule
from fairadj_jax.lists.candidates import Candidates
from fairadj_jax.lists.constraints import Listing
from fairadj_jax.lists.limits import LimitResult, Requirements, needs_validation, notice_unmet
from fairadj_jax.lists.offsets import Offsets
from fairadj_jax.lists.shortlists import Shortlists
from fairadj_jax.lists.solver import fit_offsets
from fairadj_jax.metrics.attributes import for_each_attribute
from fairadj_jax.metrics.gaps import (
    MIN_CELL,
    Gap,
    compared,
    small_groups,
    values_of,
    why_missing,
    with_small_groups_pooled,
)
from fairadj_jax.metrics.list_totals import ListTotals
from fairadj_jax.metrics.lists import attention, measure_lists, occurrence

# The shares of the offsets at which the way from the free lists to the limited ones is measured.
_FRONTIER = (0.0, 0.25, 0.5, 0.75, 1.0)
_NOTABLY_WORSE = 0.05
_FEW_LINKS = 2


@dataclasses.dataclass(frozen=True, eq=False)
class ListOutcome:
    """The rule with its fitted offsets, and the lists that it makes from the training links alone."""

    rule: ListRule
    entries: Candidates | None = None
    metrics: dict[str, float] = dataclasses.field(default_factory=dict)
    facts: dict[str, Any] = dataclasses.field(default_factory=dict)


def evaluate_lists(
    scorer: Scorer,
    split: Split,
    rule: ListRule,
    required_of: Callable[[Lister], Requirements],
    report: Callable[[float], None],
    withheld: np.ndarray | None = None,
) -> ListOutcome:
    """Fit the rule's limits, make the lists, and measure them. The `withheld` links are in no list."""
    graph, evaluator = split.train, _ListEvaluator(split, rule, withheld)
    lister = Lister(scorer, graph, rule, rule.k, evaluator.forbidden)
    shortlists, facts = lister.shortlists(evaluator.sources, report), evaluator.describe()
    if rule.limits:
        rule, results = _with_offsets(lister, shortlists, required_of(lister), evaluator)
        notice_unmet(results)
        # `fitted` and `met` are what release 4cce621 called the value and the state.
        facts["limits"] = {
            key: {**each, "fitted": each["value"], "met": each["state"] == "met"}
            for key, each in results.items()
        }
        if isinstance(scorer, WeightedWalk):
            plain = evaluator.plain_lists(scorer.on_plain_graph())
            steps = {0.0: plain, 1.0: shortlists.listed(rule.offsets)}
        else:
            steps = {share: shortlists.listed(rule.offsets.scaled(share)) for share in _FRONTIER}
        facts |= evaluator.effect_of_limits(steps)
    if isinstance(scorer, WeightedWalk):
        facts["weights"] = describe_weights(scorer, graph, evaluator.unlimited)
    name, heuristic = heuristic_for(graph)
    facts["heuristic"] = {"method": name, "metrics": evaluator.unlimited(heuristic)}
    entries = shortlists.listed(rule.offsets)
    return ListOutcome(
        rule, entries, evaluator.metrics(entries), {"lists": facts | evaluator.extremes(entries)}
    )


def _with_offsets(
    lister: Lister, shortlists: Shortlists, required: Requirements, evaluator: "_ListEvaluator"
) -> tuple[ListRule, dict[str, LimitResult]]:
    """The fitted rule, and how its limits came out. One is met only if it is met in service too."""

    def fitted(served: Shortlists) -> Listing:
        if not isinstance(lister.scorer, WeightedWalk):
            return fit_offsets(required, served, lister.kinds)
        # Its weights are all that a user takes away, so they are judged alone.
        return Listing.of(Offsets(), served.listed(Offsets()).pairs, required.validation.found(Offsets()))

    tested = fitted(shortlists)
    rule, results = (
        dataclasses.replace(lister.rule, offsets=tested.offsets),
        required.results(tested.entries, tested.found),
    )
    split, graph = evaluator.split, lister.graph
    spared = forbidden_matrix(dataclasses.replace(graph, edges=split.pairs[split.labels]), graph.declined)
    if all(map(needs_validation, rule.limits)) or not spared.nnz:
        return rule, results
    # `recommend` offers none of these, and the targets that take their places move the gaps.
    in_service = dataclasses.replace(lister, forbidden=evaluator.forbidden + spared)
    served = fitted(in_service.shortlists(evaluator.sources))
    for key, result in required.results(served.entries, served.found).items():
        if results[key]["state"] == "met" != result["state"]:
            tested_value, results[key] = results[key]["value"], result
            result["reason"] = f"once the held-out links are left out, as in service, {result['reason']}"
            if isinstance(lister.scorer, WeightedWalk):
                result["reason"] = (
                    f"it is {tested_value:.3f} in the test lists, but {result['value']:.3f} once the "
                    "held-out links are left out, as in service. For service, train with data.test_fraction=0"
                )
    return dataclasses.replace(rule, served_offsets=served.offsets), results


def warn_of_worse_exposure(
    lists: ListOutcome, split: Split, train_without_penalty: Callable[[], Scorer]
) -> None:
    """A penalty that evens out error rates over all pairs can skew who is shown at the top."""
    gap = lists.metrics["exposure_gap"]
    if gap > _NOTABLY_WORSE:
        plain = _ListEvaluator(split, lists.rule).unlimited(train_without_penalty())["exposure_gap"]
        if gap > plain + _NOTABLY_WORSE:
            notice(
                f"The fairness penalty makes exposure worse: the lists' exposure_gap is {gap:.2f} with it "
                f"and {plain:.2f} without. To be fair in the lists, set lists.limits=exposure_gap=0.1."
            )


@dataclasses.dataclass(frozen=True, eq=False)
class _ListEvaluator:
    """Measures a run's lists against the links that its split holds out."""

    split: Split
    rule: ListRule
    withheld: np.ndarray | None = None
    most_sources: int | None = None

    @functools.cached_property
    def forbidden(self) -> sparse.csr_array:
        graph = self.split.train
        links = graph.edges if self.withheld is None else np.concatenate([graph.edges, self.withheld])
        return forbidden_matrix(dataclasses.replace(graph, edges=links))

    @functools.cached_property
    def sources(self) -> np.ndarray:
        listed = listed_sources(self.split.train, self.rule)
        return np.sort(np.random.default_rng(self.rule.seed or 0).permutation(listed)[: self.most_sources])

    @functools.cached_property
    def _links(self) -> np.ndarray:
        links = self.split.train.arcs(self.split.pairs[self.split.labels])
        return links[np.isin(links[:, 0], self.sources)]

    def metrics(self, entries: Candidates) -> dict[str, float]:
        graph, pairs, k = self.split.train, entries.pairs, self.rule.k
        has_few_links = graph.num_links() <= _FEW_LINKS
        of_few = (rows[has_few_links[rows[:, 0]]] for rows in (pairs, self._links))
        few = values_of(ListTotals(next(of_few), next(of_few), graph.population, k).measures(), MIN_CELL)
        return measure_lists(pairs, self._links, graph.population, k, self.sources) | {
            "ndcg_few_links": few["ndcg"]
        }

    def extremes(self, entries: Candidates) -> dict[str, Any]:
        """For each gap between groups, the one that is worst off."""

        def worst(view: Population) -> dict[str, str]:
            measures = ListTotals(entries.pairs, self._links, view, self.rule.k).measures()
            gaps = {key: compared(measures[key], MIN_CELL) for key in ("exposure_gap", "ndcg_gap")}
            return {
                key: gap.extremes()[1]
                for key, gap in gaps.items()
                if isinstance(gap, Gap) and not why_missing(gap, MIN_CELL)
            }

        return {"worst_off": for_each_attribute(self.split.train.population, worst)}

    def unlimited(self, scorer: Scorer, most_sources: int | None = None) -> dict[str, float]:
        """The metrics of another scorer's plain top k."""
        evaluator = dataclasses.replace(self, most_sources=most_sources) if most_sources else self
        return evaluator.metrics(evaluator.plain_lists(scorer))

    def plain_lists(self, scorer: Scorer) -> Candidates:
        lister = Lister(
            scorer, self.split.train, ListRule(self.rule.k, self.rule.seed), self.rule.k, self.forbidden
        )
        return Candidates.joined(block.entries for block in lister.lists(self.sources))

    def describe(self) -> dict[str, Any]:
        graph = self.split.train
        small: dict[str, list[str]] = {"set_aside": [], "pooled": []}
        for name, roles, view in graph.population.views():
            groups = view.targets.groups
            fate = "set_aside" if with_small_groups_pooled(groups, graph.offered) is groups else "pooled"
            names = itertools.compress(
                groups.names, small_groups(groups, graph.offered) & ("targets" in roles)
            )
            small[fate] += [f"{name} {group}".strip() for group in names]
        return {"k": self.rule.k, "sources": len(self.sources), "of": len(graph.sources), **small}

    def effect_of_limits(self, steps: Mapping[float, Candidates]) -> dict[str, Any]:
        """The metrics at each share of the way to the limited lists, and how each group fares at its ends."""
        frontier = [{"share": share, **self.metrics(step)} for share, step in steps.items()]
        return {"frontier": frontier, "before": self._by_group(steps[0]), "after": self._by_group(steps[1])}

    def _by_group(self, entries: Candidates) -> dict[str, dict[str, float]]:
        """Each group's share of the exposure, and the ndcg of its members' own lists. "" is the unknown."""
        population, weights = self.split.train.population, attention(occurrence(entries.lists))
        figures: dict[str, dict[str, float]] = {"exposure": {}, "ndcg": {}}
        for name, roles, view in population.views():
            tables = ListTotals(entries.pairs, self._links, view, self.rule.k).tables()
            known = weights @ (view.targets.groups.codes[entries.targets] >= 0) / max(weights.sum(), 1)
            for figure, role, column, scale in (
                ("exposure", "targets", "exposure_share", known),
                ("ndcg", "sources", "ndcg", 1),
            ):
                # Several attributes are shown each alone, since their crossing has many groups.
                if role in roles and not getattr(view, role).attributes:
                    measured = (row for row in tables[role] if row.get(column, np.nan) >= 0)
                    figures[figure] |= {
                        f"{name} {row['group']}".strip(): scale * row[column] for row in measured
                    }
            is_unknown = view.targets.groups.codes < 0
            if "targets" in roles and not view.targets.attributes and is_unknown[view.targets.nodes].any():
                figures["exposure"][name and f"{name} (unknown)"] = 1 - known
        return figures
