"""Top-k lists as totals by group, from which runs and audits take every list metric."""

from typing import Any

import numpy as np

from fairadj_jax.metrics.dyadic import PAIR_KINDS
from fairadj_jax.metrics.gaps import (
    MIN_CELL,
    Departure,
    Evidence,
    Gap,
    Level,
    Measures,
    NamedGroups,
    Noise,
    Shortfall,
    is_measurable,
    values_of,
)
from fairadj_jax.metrics.intervals import Sample
from fairadj_jax.metrics.ranking import attention, occurrence, ratio
from fairadj_jax.metrics.resampling import Tallies, Tally, Totals, totals_of


class ListTotals:
    """Lists as totals by group. Users are resampled with their lists and links, and the candidates stay.

    The arguments are those of `list_metrics`, with the groups' names.
    """

    def __init__(
        self,
        entries: np.ndarray,
        links: np.ndarray,
        users: NamedGroups,
        k: int,
        candidates: np.ndarray,
        items: NamedGroups | None = None,
        directed: bool = False,
        min_cell: int = MIN_CELL,
    ) -> None:
        size = len(users.codes)
        self._users, self._shown, self._min_cell = users, items or users, min_cell
        self._has_kinds, self._has_receivers = items is None, directed or items is not None
        self._sources, self._targets = np.ascontiguousarray(entries.T, np.int64)
        entry_keys, link_keys = self._sources * size + self._targets, np.unique(links @ np.array([size, 1]))
        self._senders, self._receivers = np.divmod(link_keys, size)
        self._is_found = np.isin(link_keys, entry_keys)
        self._attention = attention(occurrence(self._sources))

        self._lengths, self._wanted, self._times_shown = (
            np.bincount(nodes, minlength=size) for nodes in (self._sources, self._senders, self._targets)
        )
        self.is_listed, self._candidates = (self._lengths + self._wanted) > 0, candidates
        self._judged = np.flatnonzero(self._wanted)
        wanted, gains = self._wanted[self._judged], self._attention * np.isin(entry_keys, link_keys)
        best = np.cumsum(attention(np.arange(wanted.max(initial=0))))[np.minimum(wanted, k) - 1]
        self._ndcg = np.bincount(self._sources, gains, size)[self._judged] / best
        self._recall = np.bincount(self._senders, self._is_found, size)[self._judged] / wanted
        # By Efron and Stein, reach varies no more than the count of candidates that one list alone shows.
        self._listed = np.flatnonzero(self.is_listed)
        alone = np.bincount(self._sources, self._times_shown[self._targets] == 1, size)[self._listed]
        self._own_reach = alone - alone.sum() / max(len(alone), 1)
        self._mutuality = _mutuality(link_keys, self._receivers * size + self._senders, self._is_found)

        # Items have groups of their own, which follow the users' in one array, to be shuffled apart.
        self._groups = users.codes if items is None else np.concatenate([users.codes, items.codes])
        self._totals = totals_of(self._tallies(self._groups))
        self._offered, self._lists = self._shown.sizes(candidates), users.sizes(self.is_listed)
        self._blind = ratio(self._offered, self._offered.sum())
        self._noise: dict[str, Noise] = {}

    def values(self) -> dict[str, float]:
        return values_of(self._measures(self._totals), self._min_cell)

    def sample(self) -> Sample:
        self._noise = self._find_noise()
        if self._has_kinds:
            roles = 2 * self.is_listed + self._candidates
        else:
            roles = np.concatenate([2 * self.is_listed, self._candidates])
        pools = [(roles == role) & (self._groups >= 0) for role in (1, 2, 3)]
        return Sample(self._groups, self._sources[:, None], pools, self._tallies, self._measures)

    def tables(self) -> dict[str, list[dict[str, Any]]]:
        """How each group fares as a target, and as a source."""
        totals = {name: total[..., :-1] for name, total in self._totals.items()}
        places, exposure, received = totals["places"], totals["attention"], totals["received"]
        enough = np.where(self._exposure_sizes() >= self._min_cell, 1, np.nan)
        share = enough * ratio(exposure, exposure.sum())
        as_target = {
            "candidates": self._offered,
            "candidate_share": self._blind,
            "places": places,
            "place_share": enough * ratio(places, places.sum()),
            "exposure_share": share,
            "exposure_ratio": ratio(share, self._blind),
            "never_recommended": self._shown.sizes(self._candidates & (self._times_shown == 0)),
        }
        as_source = {"lists": self._lists}
        if self._has_kinds:
            intra, inter, _ = totals["kinds"]
            as_source["inter_share"] = ratio(inter, (intra + inter) * (self._lists >= self._min_cell))
            as_source["blind_inter_share"] = 1 - self._blind
        if len(self._judged):
            judged = as_source["with_links"] = totals["judged"]
            as_source |= {
                k: ratio(totals[k], judged * (judged >= self._min_cell)) for k in ("recall", "ndcg")
            }
        if len(self._judged) and self._has_receivers:
            links = as_target["true_links"] = received.sum(axis=0)
            as_target["hit_rate"] = ratio(received[1], links * (self._receiver_sizes() >= self._min_cell))
        sides = (("targets", self._shown.names, as_target), ("sources", self._users.names, as_source))
        return {
            role: [
                {"group": name, **{key: column[group].item() for key, column in columns.items()}}
                for group, name in enumerate(names)
            ]
            for role, names, columns in sides
        }

    def _tallies(self, groups: np.ndarray) -> Tallies:
        size, width, across = len(self._lengths), len(self._users.names) + 1, len(self._shown.names) + 1
        of_user, of_target = groups[:size] % width, groups[-size:] % across
        shown, judged, senders = of_target.take(self._targets), of_user[self._judged], self._senders[:, None]
        tallies = {
            "places": Tally(shown, (across,)),
            "attention": Tally(shown, (across,), self._attention),
            "received": Tally(
                self._is_found * across + of_target[self._receivers], (2, across), None, senders
            ),
        }
        for name, values in (("judged", None), ("ndcg", self._ndcg), ("recall", self._recall)):
            tallies[name] = Tally(judged, (width,), values, self._judged[:, None])
        tallies["reach"] = Tally(0 * self._listed, (1,), self._own_reach, self._listed[:, None])
        if self._has_kinds:
            viewer = of_user.take(self._sources)
            tallies["kinds"] = Tally(_kinds(viewer, shown, width) * width + viewer, (3, width))
            kinds = _kinds(of_user[self._senders], of_user[self._receivers], width)
            tallies["found"] = Tally(self._is_found * 3 + kinds, (2, 3), None, senders)
        return tallies

    def _measures(self, totals: Totals) -> Measures:
        return {
            **self._exposure(totals),
            **self._quality(totals),
            **(self._mixing(totals) if self._has_kinds else {}),
        }

    def _exposure(self, totals: Totals) -> Measures:
        per_candidate = ratio(totals["attention"][..., None, :-1], self._offered)
        gap = Shortfall(
            per_candidate,
            self._exposure_sizes(),
            self._shown.names,
            shares=np.nan_to_num(self._blind),
            noise=self._noise.get("exposure"),
            hits=self._totals["places"][:-1],
            trials=self._offered,
        )
        change = totals["reach"][..., 0] - self._totals["reach"][0]
        reach = ratio(np.count_nonzero(self._times_shown[self._candidates]) + change, self._candidates.sum())
        return {
            "exposure_gap": gap.among(np.flatnonzero(self._offered)),
            "reach": Level(reach, self.is_listed.sum(), noise=self._noise.get("reach")),
        }

    def _quality(self, totals: Totals) -> Measures:
        judged, names, served = self._totals["judged"], self._users.names, np.flatnonzero(self._lists)
        measures: dict[str, Level | Gap] = {}
        for key in ("ndcg", "recall"):
            mean = ratio(totals[key].sum(axis=-1), totals["judged"].sum(axis=-1))
            measures[key] = Level(mean, judged.sum(), noise=self._noise.get("judged"))
        ndcg, recall = (ratio(totals[key], totals["judged"])[..., None, :-1] for key in ("ndcg", "recall"))
        sizes = judged[:-1] * is_measurable(judged[:-1], self._min_cell)
        shared: dict[str, Any] = {
            "shares": self._lists / max(self._lists.sum(), 1),
            "evidence": self._hits(),
            "noise": self._noise.get("judged by group"),
        }
        with_hit = self._users.sizes(self._judged[self._recall > 0])
        measures["recall_gap"] = Gap(recall, sizes, names, **shared).among(served)
        measures["ndcg_gap"] = Shortfall(
            ndcg, sizes, names, **shared, hits=with_hit, trials=judged[:-1]
        ).among(served)
        if self._has_receivers:
            received = self._totals["received"][:, :-1]
            measures["receiver_hit_gap"] = Shortfall(
                _hit_rates(totals["received"])[..., None, :-1],
                self._receiver_sizes(),
                self._shown.names,
                shares=np.nan_to_num(self._blind),
                evidence=self._hits(),
                noise=self._noise.get("received"),
                hits=received[1],
                trials=received.sum(axis=0),
            ).among(np.flatnonzero(self._offered))
        return measures

    def _mixing(self, totals: Totals) -> Measures:
        intra, inter = totals["kinds"][..., 0, :-1], totals["kinds"][..., 1, :-1]
        overall = ratio(inter.sum(axis=-1), (intra + inter).sum(axis=-1))
        seen = self._totals["kinds"][:2, :-1][:, is_measurable(self._lists, self._min_cell)]
        departure = Departure(
            (ratio(inter, intra + inter) - (1 - self._blind))[..., None, :],
            self._lists * is_measurable(self._lists, self._min_cell),
            self._users.names,
            shares=self._lists / max(self._lists.sum(), 1),
            noise=self._noise.get("kinds by group"),
            rarest=float(np.fmin.reduce(ratio(seen.min(axis=0), seen.sum(axis=0)), initial=0.5)),
        )
        rates, found = _hit_rates(totals["found"])[..., :2], self._totals["found"][:, :2]
        links = found.sum(axis=0)
        return {
            "inter_share": Level(overall, self._lists.sum(), noise=self._noise.get("kinds")),
            "inter_share_gap": departure.among(np.flatnonzero(self._lists)),
            "hit_intra": Level(rates[..., 0], links[0], noise=self._noise.get("intra")),
            "hit_inter": Level(rates[..., 1], links[1], noise=self._noise.get("inter")),
            "hit_gap": Shortfall(
                rates[..., None, :],
                links,
                PAIR_KINDS,
                evidence=self._hits(),
                noise=self._noise.get("found"),
                hits=found[1],
                trials=links,
            ),
        }

    def _hits(self) -> Evidence:
        return Evidence(int(self._is_found.sum()), "true links in the lists")

    def _exposure_sizes(self) -> np.ndarray:
        """The places that a blind choice would give each group: the evidence for one that got none."""
        expected = np.minimum(
            self._totals["places"][:-1].sum() * np.nan_to_num(self._blind), self.is_listed.sum()
        )
        return expected * is_measurable(self._offered, self._min_cell)

    def _receiver_sizes(self) -> np.ndarray:
        return self._totals["received"][:, :-1].sum(axis=0) * is_measurable(self._offered, self._min_cell)

    def _find_noise(self) -> dict[str, Noise]:
        """How unequal the users are in each mean."""
        codes, size, num_groups = self._users.codes, len(self._lengths), len(self._users.names)

        def for_each_target_group(weights: np.ndarray) -> Noise:
            return Noise(*(np.repeat(field, len(self._shown.names)) for field in Noise.of(weights)))

        kinds = _kinds(
            codes[self._senders] % (num_groups + 1), codes[self._receivers] % (num_groups + 1), num_groups + 1
        )
        intra, inter = (Noise.of(np.bincount(self._senders, kinds == kind, size)) for kind in (0, 1))
        known = np.bincount(self._sources, codes[self._targets] >= 0, size) * (codes >= 0)
        of_links = {
            "judged": Noise.of(self._wanted > 0),
            "judged by group": Noise.of(self._wanted > 0, codes, num_groups),
            "received": for_each_target_group(self._wanted),
            "intra": intra,
            "inter": inter,
            "found": Noise(*map(np.concatenate, zip(intra, inter, strict=True))),
        }
        return {name: noise.widened(np.sqrt(1 + self._mutuality)) for name, noise in of_links.items()} | {
            "exposure": for_each_target_group(np.bincount(self._sources, self._attention, size)),
            "reach": Noise.of(self._lengths)._replace(effective=self._candidates.sum(keepdims=True)),
            "kinds": Noise.of(known),
            "kinds by group": Noise.of(known, codes, num_groups),
        }


def _kinds(first: np.ndarray, second: np.ndarray, width: int) -> np.ndarray:
    """0 for intra, 1 for inter, and 2 if either is in the last of `width` columns, the unknown group's."""
    return np.where(np.maximum(first, second) == width - 1, 2, first != second)


def _hit_rates(missed_and_found: np.ndarray) -> np.ndarray:
    """[..., 2, P] -> [..., P]."""
    return ratio(missed_and_found[..., 1, :], missed_and_found.sum(axis=-2))


def _mutuality(keys: np.ndarray, mirrored: np.ndarray, is_found: np.ndarray) -> float:
    """The correlation of a link's hit with its mirror's. Resampling takes the two as independent."""
    if is_found.all() or not is_found.any():
        return 0.0
    mirrors, centred = np.searchsorted(keys, mirrored) % len(keys), is_found - is_found.mean()
    return max(float(centred @ (centred[mirrors] * (keys[mirrors] == mirrored)) / (centred @ centred)), 0.0)
