"""The keys of a link-prediction config, whatever its method."""

from typing import NoReturn

from fairadj_jax.config.reading import READING_SETTINGS
from fairadj_jax.config.schema import Schema, Values
from fairadj_jax.config.setting import Setting
from fairadj_jax.config.user_item import USER_ITEM_SETTINGS
from fairadj_jax.data.records import KINDS
from fairadj_jax.errors import InputError
from fairadj_jax.links.method import LinkMethod
from fairadj_jax.links.methods import METHODS
from fairadj_jax.links.methods.shared import PAPER_DEFAULTS
from fairadj_jax.lists.constraints import parse_limits

_SETTINGS = (
    READING_SETTINGS
    | USER_ITEM_SETTINGS
    | {
        "method": Setting(str, "fairadj", "The link predictor.", choices=tuple(METHODS)),
        "own_method": Setting(
            str, None, "Set by the Python API: the name of the function that replaces `method`."
        ),
        "data.test_fraction": Setting(float, 0.1, "Edges held out; 0 trains on all.", at_least=0, below=1),
        "data.validation_fraction": Setting(
            float, 0.1, "The share of the training edges held out for tuning.", at_least=0, below=1
        ),
        "lists.k": Setting(
            int, 10, "The length of the lists that a run measures; 0 makes none.", at_least=0, at_most=1000
        ),
        "lists.limits": Setting(
            tuple, None, "KEY=VALUE,... for `hit_gap`, `exposure_gap` and `inter_share_gap`."
        ),
        "lists.use_groups": Setting(
            bool, True, "False forbids any use of a group in serving, as a feature too."
        ),
    }
)


def method_of(values: Values) -> LinkMethod:
    return _OWN_METHOD if values.get("own_method") else METHODS[values["method"]]


def _refuse_own_method(*_: object) -> NoReturn:
    raise InputError("own_method is set by the Python API, when it is passed a function. Leave it out.")


def _defaults(values: Values) -> Values:
    if (values["budget.metric"] is None) != (values["budget.limit"] is None):
        raise InputError("A budget needs both budget.metric and budget.limit.")
    if values["budget.metric"] is not None and values["method"] != "fairadj_plus":
        raise InputError(f"A budget needs method=fairadj_plus, not {values['method']}.")
    if values["evaluate_on"] == "validation" and values["data.validation_fraction"] == 0:
        raise InputError("evaluate_on=validation needs validation links. Raise data.validation_fraction.")
    limits = parse_limits(values["lists.limits"], "lists.limits")
    if limits and not values["lists.k"]:
        raise InputError("lists.limits needs lists to limit, and lists.k=0 makes none.")
    if limits and not values["lists.use_groups"] and not method_of(values).guesses_groups:
        raise InputError(
            "With lists.use_groups=False a limit is pursued in training alone. Only method=ranker does that."
        )
    return PAPER_DEFAULTS | {"plus.criterion": "error_rates"}


_OWN_METHOD = LinkMethod(name="own_method", fit=_refuse_own_method, graphs=KINDS)
SCHEMA = Schema("links", _SETTINGS, METHODS, method_of, _defaults)
