"""Figures that say how sure they are: an interval, the level that chance gives, or why there is none.

A gap is a range of rates, so it obeys the triangle inequality: it is off by at most the range of the rates'
errors. Its interval is the gap plus or minus the 95th percentile of that range over resamples. For two means
this folds the signed interval; for two distribution functions it is a band. Both can cover zero, which a
percentile interval of an absolute gap never does.
"""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fairadj_jax.errors import InputError, option
from fairadj_jax.metrics.resampling import Tallies, Totals, resampled_totals, shuffled_totals, totals_of
from fairadj_jax.metrics.table import METRICS

CONFIDENCE = 0.95
SIGNIFICANCE = 0.05
_FEWEST_DRAWS = 100


@dataclasses.dataclass(frozen=True)
class Statistics:
    """How an audit finds out how sure it is.

    Attributes:
        min_cell: A figure that rests on a cell with fewer rows is withheld.
        draws: The number of resamples, and of shuffles.
        seed: Of those draws.
    """

    min_cell: int = 20
    draws: int = 500
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least in (("min_cell", 1), ("draws", _FEWEST_DRAWS), ("seed", 0)):
            if getattr(self, name) < least:
                raise InputError(f"{option(name)} must be at least {least}.")


DEFAULT_STATISTICS = Statistics()


@dataclasses.dataclass(frozen=True)
class Estimate:
    """One metric. NaN is undefined, and `note` says why.

    Attributes:
        low, high: The 95% interval. A gap with a withheld cell keeps the `low` that its other cells show.
        chance: The mean value when the groups are shuffled over the nodes.
        p_value: How often a shuffle makes any of the audit's gaps as unusual as this one.
        beyond_chance: The p-value is at most 0.05 and the interval excludes zero.
        highest, lowest: The parts whose rates are furthest apart.
    """

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    chance: float = np.nan
    p_value: float = np.nan
    beyond_chance: bool | None = None
    highest: str | None = None
    lowest: str | None = None
    note: str | None = None


class Level(NamedTuple):
    """A single [...] number, with the size of the smallest cell behind it."""

    values: np.ndarray
    sizes: np.ndarray
    at_most: float = 1.0

    def magnitude(self, values: np.ndarray) -> np.ndarray:
        return np.abs(values)


class Gap(NamedTuple):
    """The widest range across `parts` among M rates: [..., M, parts], with each cell's size."""

    values: np.ndarray
    sizes: np.ndarray
    parts: Sequence[str]
    at_most: float = 1.0

    def magnitude(self, values: np.ndarray) -> np.ndarray:
        return np.ptp(values, axis=-1).max(axis=-1)


Measures = Mapping[str, Level | Gap]


class Sample(NamedTuple):
    """The rows of an audit, in the form that can be resampled and shuffled.

    Attributes:
        groups: [N] each node's group.
        ends: [R, 1 or 2] the nodes that each row is resampled with.
        pools: [N] masks of the nodes among which the groups are shuffled.
        tallies: What the rows add up, for any assignment of groups.
        measures: The metrics of those totals, with any leading axes.
    """

    groups: np.ndarray
    ends: np.ndarray
    pools: Sequence[np.ndarray]
    tallies: Callable[[np.ndarray], Tallies]
    measures: Callable[[Totals], Measures]


def estimate(sample: Sample, statistics: Statistics, exact: Mapping[str, float]) -> dict[str, Estimate]:
    """A figure for each measure. `exact` has the values of those that the totals only approximate."""
    rng = np.random.default_rng(statistics.seed)
    tallies = sample.tallies(sample.groups)
    observed = sample.measures(totals_of(tallies))

    def gather(blocks: Iterable[Totals]) -> dict[str, np.ndarray]:
        measured = [sample.measures(block) for block in blocks]
        return {key: np.concatenate([block[key].values for block in measured]) for key in observed}

    resampled = gather(resampled_totals(tallies, sample.ends, len(sample.groups), statistics.draws, rng))
    shuffled = gather(shuffled_totals(sample.tallies, sample.groups, sample.pools, statistics.draws, rng))
    figures = {
        key: _figure(measure, resampled[key], statistics.min_cell, exact.get(key))
        for key, measure in observed.items()
    }
    biases = {
        key: measure.magnitude(np.concatenate([[measure.values], shuffled[key]]))
        for key, measure in observed.items()
        if METRICS[key].is_gap and np.isfinite(figures[key].value)
    }
    return _against_chance(figures, biases)


def _figure(measure: Level | Gap, resampled: np.ndarray, min_cell: int, exact: float | None) -> Estimate:
    if isinstance(measure, Gap) and (len(measure.parts) < 2 or not measure.values.size):
        return Estimate(note="undefined: there are no two sides to compare")
    large = np.broadcast_to(measure.sizes >= min_cell, measure.values.shape)
    if not (large.all() and np.isfinite(measure.values).all()):
        withheld = f"withheld: a cell has fewer than {min_cell} rows"
        note = "undefined: a denominator is zero" if large.all() else withheld
        low = _bound_from_other_parts(measure, resampled, large) if isinstance(measure, Gap) else np.nan
        return Estimate(low=low, note=note)

    value = float(measure.magnitude(measure.values)) if exact is None else exact
    radius = _radius(measure, resampled)
    high = min(value + radius, measure.at_most)
    figure = Estimate(value, max(value - radius, 0.0), high if np.isfinite(high) else np.nan)
    if isinstance(measure, Level) or value == 0:
        return figure
    widest = measure.values[np.ptp(measure.values, axis=-1).argmax()]
    highest, lowest = measure.parts[widest.argmax()], measure.parts[widest.argmin()]
    return dataclasses.replace(figure, highest=highest, lowest=lowest)


def _radius(measure: Level | Gap, resampled: np.ndarray) -> float:
    # A resample that leaves the figure undefined could be off by any amount.
    errors = np.nan_to_num(measure.magnitude(resampled - measure.values), nan=np.inf, posinf=np.inf)
    # A share of 0 or 1 is the same in every resample, yet n rows leave it open by 3/n: the rule of three.
    least = 3 * measure.at_most / np.min(measure.sizes) if np.isfinite(measure.at_most) else 0.0
    return float(max(np.quantile(errors, CONFIDENCE, method="higher"), least))


def _bound_from_other_parts(gap: Gap, resampled: np.ndarray, large: np.ndarray) -> float:
    """The whole range is at least the range of the cells that can be shown."""
    shown = large & np.isfinite(gap.values)
    rates = np.flatnonzero(shown.sum(axis=1) > 1)
    if not rates.size:
        return np.nan
    # A hidden cell becomes a copy of a shown one, which leaves the range of the shown ones as it is.
    stand_ins = np.where(shown, np.arange(len(gap.parts)), shown.argmax(axis=1, keepdims=True))
    cells = rates[:, None], stand_ins[rates]
    rest = gap._replace(values=gap.values[cells], sizes=np.broadcast_to(gap.sizes, shown.shape)[cells])
    return max(float(rest.magnitude(rest.values)) - _radius(rest, resampled[:, *cells]), 0.0)


def _against_chance(figures: dict[str, Estimate], biases: dict[str, np.ndarray]) -> dict[str, Estimate]:
    """`biases` has each gap as observed, then in each shuffle.

    Gaps are put on one scale and each is held against the largest of every shuffle (Westfall and Young),
    so that the chance of any false alarm is 5% however many gaps an audit has.
    """
    biases = {key: gaps for key, gaps in biases.items() if np.isfinite(gaps[1:]).any()}
    unusual = {key: (gaps - np.nanmean(gaps)) / (np.nanstd(gaps) or 1.0) for key, gaps in biases.items()}
    most_unusual = np.fmax.reduce(list(unusual.values()), initial=-np.inf)
    judged = {}
    for key, gaps in biases.items():
        p_value = float(np.mean(most_unusual >= unusual[key][0]))
        judged[key] = dataclasses.replace(
            figures[key],
            chance=float(np.nanmean(gaps[1:])),
            p_value=p_value,
            beyond_chance=p_value <= SIGNIFICANCE and figures[key].low > 0,
        )
    return figures | judged
