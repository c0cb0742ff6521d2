"""A function from outside the package as a link method: `fit(graph, seed, **own)`."""

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from ml_collections import FrozenConfigDict

from fairadj_jax.config import outside
from fairadj_jax.config.outside import ARGUMENT, SECTION, MethodName
from fairadj_jax.config.schema import Values
from fairadj_jax.config.setting import Setting
from fairadj_jax.data.records import KINDS, Graph
from fairadj_jax.errors import InputError
from fairadj_jax.links.method import LinkMethod, Method
from fairadj_jax.links.methods import fairadj
from fairadj_jax.links.scorers.base import Scorer
from fairadj_jax.links.scorers.outside import as_scorer, load_scorer
from fairadj_jax.training.trial import Trial

__all__ = ["ARGUMENT", "SECTION", "MethodName"]

_LEADING = ("graph", "seed")
# Up to release 4cce621, `fit_fairadj` took nothing from the run that called it.
NO_BASE = "none"
SETTINGS = outside.METHOD_HASH | {
    "method_base": Setting(
        str,
        None,
        "Set for an outside method: `fairadj` if it calls `fit_fairadj`.",
        formerly=NO_BASE,
        read_if=lambda values: values["own_method"] or ":" in values["method"],
    )
}

# The run that is calling an outside function, for `research.fit_fairadj` to take its settings from.
calling_run: ContextVar[tuple[FrozenConfigDict, Trial] | None] = ContextVar("calling_run", default=None)


def declaration(values: Values) -> LinkMethod:
    """Of the function that `method` names, or that the Python API passes in its place."""
    base = fairadj.METHOD if values.get("method_base") == "fairadj" else LinkMethod(name="", fit=_fit_named)
    return LinkMethod(
        name=values.get("own_method") or values["method"],
        settings={**base.settings, **outside.own_settings(values)},
        defaults=base.defaults,
        fit=_fit_named,
        load=load_scorer,
        graphs=KINDS,
    )


def prepared(values: Values) -> dict[str, Any]:
    if values["own_method"]:
        return {**values, "method_hash": None}
    base = _base_of(outside.imported(values["method"])[0]) if ":" in values["method"] else None
    return outside.with_arguments(values, _LEADING) | {
        "method_base": NO_BASE if values["method_base"] == NO_BASE else base
    }


def arguments_of(function: Callable[..., Any], values: Values) -> dict[str, Any]:
    """What `prepared` adds, for a function that the Python API passes."""
    return outside.arguments_of(function, values, _LEADING) | {"method_base": _base_of(function)}


def as_method(function: Callable[..., Any]) -> Method:
    def fit(graph: Graph, config: FrozenConfigDict, trial: Trial) -> Scorer:
        token = calling_run.set((config, trial))
        try:
            result = function(graph, trial.seed, **config.get("own", {}))
        finally:
            calling_run.reset(token)
        return as_scorer(result, graph, config.own_method or config.method, config.lists.k)

    return fit


def _fit_named(graph: Graph, config: FrozenConfigDict, trial: Trial) -> Scorer:
    if config.own_method:
        raise InputError("own_method is set by the Python API, when it is passed a function. Leave it out.")
    return as_method(outside.imported(config.method)[0])(graph, config, trial)


def _base_of(function: Callable[..., Any]) -> str | None:
    """`fairadj` if the function, or one that it names, names `fit_fairadj`.

    FairAdj's settings then identify the run, which has to be known before the function is called.
    """
    found = [function]
    for candidate in found:
        named = inspect.unwrap(getattr(candidate, "func", candidate))
        if inspect.isfunction(named):
            if "fit_fairadj" in (named.__name__, *named.__code__.co_names):
                return "fairadj"
            if not (named.__module__ or "").startswith("fairadj_jax"):
                scope = inspect.getclosurevars(named)
                others = filter(inspect.isfunction, (*scope.globals.values(), *scope.nonlocals.values()))
                found += [other for other in others if other not in found]
    return None
