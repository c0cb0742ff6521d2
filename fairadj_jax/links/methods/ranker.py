"""The ranker: a small network, trained on hidden links, that orders each source's candidates."""

from ml_collections import FrozenConfigDict

from fairadj_jax.config.setting import Setting
from fairadj_jax.data.records import KINDS, Graph
from fairadj_jax.links.method import LinkMethod
from fairadj_jax.links.ranker.examples import draw_examples, folds_needed
from fairadj_jax.links.ranker.features import Recipe
from fairadj_jax.links.ranker.guessing import fit_guesser
from fairadj_jax.links.ranker.scorer import Ranker, without_groups
from fairadj_jax.training.trial import Trial

_DEPTH, _DEPTH_IF_HUGE, _HUGE_FROM = 200, 40, 50_000
_MOST_DEPTH_IN_TRAINING = 100

SETTINGS = {
    "ranker.candidates": Setting(
        int,
        None,
        "How many targets of a source are scored. Unset: 200, or 40 from 50,000 sources.",
        at_least=1,
        at_most=100_000,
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
        "Each network's training steps. Unset: 200 to 2,000, by the links hidden.",
        at_least=1,
        at_most=1_000_000,
    ),
    "ranker.networks": Setting(
        int, 2, "How many networks are trained and averaged.", at_least=1, at_most=100
    ),
}


def fit(graph: Graph, config: FrozenConfigDict, trial: Trial) -> Ranker:
    from fairadj_jax.links.ranker.training import steps_needed, train_networks

    settings, recipe = config.ranker, Recipe.of(graph)
    seen = without_groups(graph)
    profiles = recipe.profiles(seen)
    depth = settings.candidates or (_DEPTH if len(graph.sources) < _HUGE_FROM else _DEPTH_IF_HUGE)
    folds = settings.folds or folds_needed(graph)
    examples = draw_examples(
        seen,
        recipe,
        profiles,
        depth=min(depth, _MOST_DEPTH_IN_TRAINING),
        num_folds=folds,
        seed=trial.seed,
        report=trial.stage("folds", 0, 0.7).report,
    )
    steps = settings.steps or steps_needed(examples)
    networks, history = train_networks(
        examples,
        count=settings.networks,
        steps=steps,
        symmetric=graph.kind == "undirected",
        seed=trial.seed,
        report=trial.stage("networks", 0.7, 1).report,
    )
    blind = config.lists.limits and not config.lists.use_groups
    guesser = fit_guesser(graph, profiles, trial.seed) if blind else None
    facts = {
        "candidates": depth,
        "folds": folds,
        "steps": int(history["step"][-1]),
        "pair_features": len(examples.names),
    }
    return Ranker(seen, recipe, profiles, networks, depth, guesser, history, facts)


METHOD = LinkMethod(
    name="ranker", fit=fit, settings=SETTINGS, graphs=KINDS, guesses_groups=True, load=Ranker.from_arrays
)
