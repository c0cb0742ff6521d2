"""The ranker: a small network, trained on hidden links, that orders each source's candidates."""

import dataclasses
import itertools
import math

from ml_collections import FrozenConfigDict

from fairadj_jax.config.setting import Setting
from fairadj_jax.data.population import KINDS
from fairadj_jax.data.records import Graph
from fairadj_jax.errors import InputError
from fairadj_jax.links.method import LinkMethod
from fairadj_jax.links.ranker.budget import SizeBudget
from fairadj_jax.links.ranker.examples import draw_pairs, folds_needed
from fairadj_jax.links.ranker.features import Recipe, chosen_families
from fairadj_jax.links.ranker.guessing import fit_guesser
from fairadj_jax.links.ranker.scorer import Ranker, without_groups
from fairadj_jax.lists.limits import parse_limits
from fairadj_jax.lists.offsets import reads_groups
from fairadj_jax.training.trial import Trial

_MOST_DEPTH_IN_TRAINING = 100
_LINKS_FOR_WIDE_LAYERS = 40_000
# With Adam's moments and the gradients, so many weights take about a gigabyte.
_MOST_WEIGHTS, _MOST_LAYERS, _WIDEST, _USUAL_INPUTS = 50_000_000, 16, 4096, 200

SETTINGS = {
    "ranker.candidates": Setting(
        int,
        None,
        "How many targets of a source are scored. Unset: 200, and down to 40 on a large graph.",
        at_least=1,
        at_most=100_000,
    ),
    "ranker.features": Setting(
        tuple,
        None,
        "The families of pair features; `-NAME` drops one, and `MODULE:FUNCTION` adds your own. Unset: all.",
    ),
    "ranker.budget_nodes": Setting(
        int,
        None,
        "Limit the work for each node as in a graph of so many nodes. Unset: this graph's.",
        at_least=1,
        at_most=10**12,
    ),
    "ranker.hidden": Setting(
        tuple,
        None,
        "The network's hidden layers; 0 has none. Unset: 48,32, or 96,48 on a large graph.",
    ),
    "ranker.loss": Setting(
        str, "logistic", "What the network learns by.", choices=("logistic", "softmax", "pairwise")
    ),
    "ranker.folds": Setting(
        int,
        None,
        "How often links are hidden to learn from. Unset: 1 to 10, by the graph's size.",
        at_least=1,
        at_most=100,
    ),
    "ranker.steps": Setting(
        int,
        None,
        "Each network's training steps. Unset: 200 to 6,000, by the links hidden.",
        at_least=1,
        at_most=1_000_000,
    ),
    "ranker.networks": Setting(
        int, 2, "How many networks are trained and averaged.", at_least=1, at_most=100
    ),
}


def fit(graph: Graph, config: FrozenConfigDict, trial: Trial) -> Ranker:
    ranker = train(graph, config.ranker, trial)
    if config.lists.use_groups or not reads_groups(parse_limits(config.lists.limits, "lists.limits")):
        return ranker
    return dataclasses.replace(ranker, guesser=fit_guesser(graph, ranker.profiles, trial.seed))


def train(graph: Graph, settings: FrozenConfigDict, trial: Trial) -> Ranker:
    from fairadj_jax.links.ranker.training import LOSSES, steps_needed, train_networks

    budget, hidden = SizeBudget.of(graph, settings.budget_nodes), _widths(settings)
    recipe = Recipe.of(graph, chosen_families(settings.features or ()), budget)
    seen = without_groups(graph)
    profiles = recipe.profiles(seen)
    depth = settings.candidates or budget.candidates
    folds = settings.folds or folds_needed(graph)
    pairs = draw_pairs(
        seen,
        recipe,
        profiles,
        depth=min(depth, _MOST_DEPTH_IN_TRAINING),
        num_folds=folds,
        seed=trial.seed,
        report=trial.stage("folds", 0, 0.7).report,
    )
    if settings.hidden is None:
        hidden = (96, 48) if pairs.labels.sum() >= _LINKS_FOR_WIDE_LAYERS * folds else (48, 32)
    steps = settings.steps or steps_needed(pairs, folds)
    # In time, much of a link's odds is who is active at all, which says nothing of the order of a list.
    losses = (settings.loss, "softmax") if recipe.timed and settings.loss == "logistic" else (settings.loss,)
    networks, history = train_networks(
        pairs,
        tuple(LOSSES[name] for name in losses),
        hidden=hidden,
        count=settings.networks,
        steps=steps,
        symmetric=graph.kind == "undirected",
        seed=trial.seed,
        report=trial.stage("networks", 0.7, 1).report,
    )
    facts = {
        **recipe.budget._asdict(),
        "candidates": depth,
        "folds": folds,
        "hidden": list(hidden),
        "steps": int(history["step"][-1]),
        "pair_features": len(pairs.names),
    }
    return Ranker(seen, recipe, profiles, networks, pairs.names, depth, history=history, facts=facts)


def _widths(settings: FrozenConfigDict) -> tuple[int, ...]:
    hidden = settings.hidden or ()
    if not all(map(str.isdecimal, hidden)) or len(hidden) > _MOST_LAYERS:
        raise InputError(
            f"ranker.hidden must be up to {_MOST_LAYERS} widths, such as 48,32, not {','.join(hidden)}."
        )
    widths = tuple(filter(None, map(int, hidden)))
    weights = settings.networks * sum(map(math.prod, itertools.pairwise((_USUAL_INPUTS, *widths))))
    if weights > _MOST_WEIGHTS or max(widths, default=0) > _WIDEST:
        raise InputError(
            f"ranker.hidden and ranker.networks ask for about {weights:,} weights. Lower them to at most "
            f"{_MOST_WEIGHTS:,}, in layers up to {_WIDEST:,} wide."
        )
    return widths


METHOD = LinkMethod(
    name="ranker",
    fit=fit,
    settings=SETTINGS,
    graphs=KINDS,
    guesses_groups=True,
    load=Ranker.from_arrays,
)
