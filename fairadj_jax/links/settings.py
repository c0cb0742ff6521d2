"""Settings of link prediction, and what each method takes for those left unset."""

from collections.abc import Mapping
from typing import Any

from fairadj_jax.config.reading import READING_SETTINGS
from fairadj_jax.config.setting import Setting
from fairadj_jax.errors import InputError
from fairadj_jax.metrics.dyadic import LINK_METRICS

_PAPER = {
    "model.hidden": 32,
    "model.latent": 16,
    "utility.steps": 50,
    "utility.learning_rate": 0.01,
    "fair.steps": 20,
}
_METHOD_DEFAULTS: dict[str, dict[str, Any]] = {
    "fairadj": {},
    "fairadj_plus": {"model.hidden": 64, "model.latent": 32, "fair.steps": 3},
    "vgae": {},
    "adversarial": {"utility.learning_rate": 0.001},
    "node2vec": {},
    "fairwalk": {},
    "fairdrop": {},
    "adamic_adar": {},
}

# Keys that start so do not identify another method's run, so retuning one method disturbs no other's folders.
ONLY_FOR = {
    "fair.step_size": ("fairadj",),
    "plus.": ("fairadj_plus",),
    "adversarial.": ("adversarial",),
    "fairdrop.": ("fairdrop",),
    "walk.": ("node2vec", "fairwalk"),
}

SETTINGS = READING_SETTINGS | {
    "method": Setting(str, "fairadj", "The link predictor.", choices=tuple(_METHOD_DEFAULTS)),
    "own_method": Setting(
        str, None, "Set by the Python API: the name of the function that replaces `method`."
    ),
    "data.test_fraction": Setting(float, 0.1, "Edges held out; 0 trains on all.", at_least=0, below=1),
    "data.validation_fraction": Setting(
        float, 0.1, "The share of the training edges held out for tuning.", above=0, below=1
    ),
    "model.hidden": Setting(int, None, "Width of the first layer.", at_least=1),
    "model.latent": Setting(int, None, "Width of the embeddings.", at_least=1),
    "rounds": Setting(int, 4, "Rounds of a utility phase and a fairness phase.", at_least=1),
    "utility.steps": Setting(int, None, "Adam steps in a round (T₁).", at_least=1),
    "utility.learning_rate": Setting(float, None, "Adam's rate (η_θ).", above=0),
    "utility.loss": Setting(
        str, "auto", "All pairs, or an unbiased sample of them.", choices=("exact", "sampled", "auto")
    ),
    "fair.steps": Setting(int, None, "Steps on the edge weights in a round (T₂).", at_least=0),
    "fair.step_size": Setting(
        float, None, "FairAdj's η_Ã. Unset: the preset's tuned one, else set at each step.", at_least=0
    ),
    "fair.tuned.edges": Setting(
        float, None, "The preset's step size for `fair.support=edges`.", above=0, shapes_results=False
    ),
    "fair.tuned.all": Setting(
        float, None, "The preset's step size for `fair.support=all`.", above=0, shapes_results=False
    ),
    "fair.pairs": Setting(str, "all", "The pairs in FairAdj's fairness loss.", choices=("all", "edges")),
    "fair.support": Setting(
        str, "edges", "`all` lets the projection add entries, as the authors' does.", choices=("edges", "all")
    ),
    "plus.penalty": Setting(float, 1.0, "FairAdj+'s fairness knob; 0 is none.", at_least=0),
    "plus.criterion": Setting(
        str,
        None,
        "What FairAdj+ equalises. Unset: error rates, unless the budget needs parity.",
        choices=("error_rates", "parity"),
    ),
    "plus.margin": Setting(
        float, 0.0, "How far FairAdj+ aims past equal error rates on training links, in standard deviations."
    ),
    "plus.common_neighbours": Setting(bool, True, "Whether FairAdj+'s scores count common neighbours."),
    "plus.dropout": Setting(float, 0.6, "The share of features hidden at each step.", at_least=0, below=1),
    "budget.metric": Setting(
        str, None, "FairAdj+ chooses its knob to keep this gap in bounds.", choices=LINK_METRICS[2:]
    ),
    "budget.limit": Setting(float, None, "The bound on that gap, as a fraction.", above=0, at_most=1),
    "adversarial.weight": Setting(float, 1.0, "The discriminator's weight λ.", at_least=0),
    "adversarial.learning_rate": Setting(
        float, None, "The discriminator's rate. Unset: the encoder's.", above=0
    ),
    "fairdrop.delta": Setting(
        float, 0.16, "Inter edges stay with chance ½ + δ, intra ones with ½ − δ.", at_least=0, at_most=0.5
    ),
    "walk.count": Setting(int, 10, "Walks from each node.", at_least=1),
    "walk.length": Setting(int, 20, "Nodes in a walk.", at_least=2, at_most=10_000),
    "walk.dimensions": Setting(int, 128, "Width of the skip-gram embeddings.", at_least=1),
    "walk.window": Setting(int, 10, "Skip-gram's context on each side.", at_least=1),
    "walk.p": Setting(float, 1.0, "node2vec's return parameter.", above=0),
    "walk.q": Setting(float, 1.0, "node2vec's in-out parameter.", above=0),
}


def late_defaults(values: Mapping[str, Any]) -> dict[str, Any]:
    """Values for the placeholders, which depend on other settings and so wait for the overrides."""
    if (values["budget.metric"] is None) != (values["budget.limit"] is None):
        raise InputError("A budget needs both budget.metric and budget.limit.")
    if values["budget.metric"] is not None and values["method"] != "fairadj_plus":
        raise InputError(f"A budget needs method=fairadj_plus, not {values['method']}.")
    # Only parity can close a gap that is taken over all pairs.
    criterion = "parity" if values["budget.metric"] in ("dp_gap", "rank_dp_gap") else "error_rates"
    tuned_step = values[f"fair.tuned.{values['fair.support']}"]
    return (
        _PAPER
        | {"fair.step_size": tuned_step, "plus.criterion": criterion}
        | _METHOD_DEFAULTS[values["method"]]
    )
