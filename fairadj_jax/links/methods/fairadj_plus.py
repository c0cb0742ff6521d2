"""FairAdj+: FairAdj's alternation, with a stronger predictor and one loss for both phases."""

from functools import partial

from ml_collections import FrozenConfigDict

from fairadj_jax.config.schema import Values
from fairadj_jax.config.setting import Setting
from fairadj_jax.data.records import Graph
from fairadj_jax.links.method import LinkMethod
from fairadj_jax.links.methods.shared import FAIR_STEPS, NETWORK_SETTINGS
from fairadj_jax.links.objectives.budget import fit_within_budget
from fairadj_jax.links.scorers.fitted import Fitted
from fairadj_jax.metrics.table import keys_of
from fairadj_jax.training.trial import Trial

SETTINGS = (
    NETWORK_SETTINGS
    | FAIR_STEPS
    | {
        "plus.penalty": Setting(
            float,
            1.0,
            "FairAdj+'s fairness knob; 0 is none.",
            at_least=0,
            read_if=lambda values: not values["budget.metric"],
        ),
        "plus.criterion": Setting(
            str,
            None,
            "What FairAdj+ equalises. Unset: error rates, unless the budget needs parity.",
            choices=("error_rates", "parity"),
        ),
        "plus.margin": Setting(
            float,
            0.0,
            "How far FairAdj+ aims past equal error rates on training links, in standard deviations.",
        ),
        "plus.common_neighbours": Setting(bool, True, "Whether FairAdj+'s scores count common neighbours."),
        "plus.dropout": Setting(
            float, 0.6, "The share of features hidden at each step.", at_least=0, below=1
        ),
        "budget.metric": Setting(
            str,
            None,
            "FairAdj+ chooses its knob to keep this gap in bounds.",
            choices=keys_of("pairs", gaps_only=True),
        ),
        "budget.limit": Setting(float, None, "The bound on that gap, as a fraction.", above=0, at_most=1),
    }
)


def fit(graph: Graph, config: FrozenConfigDict, trial: Trial) -> Fitted:
    from fairadj_jax.links.objectives.fairadj_plus import trainer

    if config.budget.metric is not None:
        return fit_within_budget(partial(trainer, config=config), graph, config, trial)
    return trainer(graph, trial, config)(config.plus.penalty, trial)


def _defaults(values: Values) -> Values:
    # Only parity can close a gap that is taken over all pairs.
    criterion = "parity" if values["budget.metric"] in ("dp_gap", "rank_dp_gap") else "error_rates"
    network = {"model.hidden": 64, "model.latent": 32, "model.scaling": "unit"}
    return network | {"fair.steps": 3, "plus.criterion": criterion}


METHOD = LinkMethod(
    name="fairadj_plus",
    fit=fit,
    trains_in_jax=True,
    settings=SETTINGS,
    defaults=_defaults,
    without_penalty={"plus.penalty": 0.0, "budget.metric": None, "budget.limit": None},
)
