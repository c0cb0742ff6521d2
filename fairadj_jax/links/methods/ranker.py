"""The ranker: a small network, trained on hidden links, that orders each source's candidates."""

import dataclasses

from ml_collections import FrozenConfigDict

from fairadj_jax.config.setting import Setting
from fairadj_jax.data.records import KINDS, Graph
from fairadj_jax.errors import InputError
from fairadj_jax.links.method import LinkMethod
from fairadj_jax.links.ranker.budget import SizeBudget
from fairadj_jax.links.ranker.examples import draw_pairs, folds_needed
from fairadj_jax.links.ranker.features import Recipe, chosen_families
from fairadj_jax.links.ranker.outside import import_families
from fairadj_jax.links.ranker.released import RELEASE, ReleasedRecipe
from fairadj_jax.links.ranker.scorer import Ranker, without_groups
from fairadj_jax.lists.limits import parse_limits
from fairadj_jax.lists.offsets import reads_groups
from fairadj_jax.training.trial import Trial

_MOST_DEPTH_IN_TRAINING = 100
_LINKS_FOR_WIDE_LAYERS, _WIDEST = 40_000, 4096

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
        formerly=(RELEASE,),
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
    from fairadj_jax.links.ranker.guesser_training import fit_guesser

    ranker = train(graph, config.ranker, trial)
    if config.lists.use_groups or not reads_groups(parse_limits(config.lists.limits, "lists.limits")):
        return ranker
    return dataclasses.replace(ranker, guesser=fit_guesser(graph, ranker.profiles, trial.seed))


def train(graph: Graph, settings: FrozenConfigDict, trial: Trial) -> Ranker:
    from fairadj_jax.links.ranker.losses import LOSSES
    from fairadj_jax.links.ranker.training import steps_needed, train_networks

    budget, hidden = SizeBudget.of(graph, settings.budget_nodes), _widths(settings.hidden or ())
    if settings.features == (RELEASE,):
        recipe: Recipe = ReleasedRecipe.for_training(graph)
    else:
        recipe = Recipe.of(graph, chosen_families(settings.features or ()), budget)
    import_families(recipe.families)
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
    networks, history = train_networks(
        pairs,
        LOSSES[settings.loss],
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


def _widths(hidden: tuple[str, ...]) -> tuple[int, ...]:
    if not all(width.isdecimal() and int(width) <= _WIDEST for width in hidden):
        raise InputError(
            f"ranker.hidden must be widths up to {_WIDEST:,}, such as 48,32, not {','.join(hidden)}."
        )
    return tuple(filter(None, map(int, hidden)))


METHOD = LinkMethod(
    name="ranker",
    fit=fit,
    settings=SETTINGS,
    graphs=KINDS,
    guesses_groups=True,
    load=Ranker.from_arrays,
)
