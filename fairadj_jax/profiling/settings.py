"""Settings of user profiling, and what each model and protocol takes for those left unset."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from fairadj_jax.config.reading import READING_SETTINGS
from fairadj_jax.config.schema import Declaration, Schema
from fairadj_jax.config.setting import Setting

_SHARED_PROTOCOL = {
    "data.test_fraction": 0.1,
    "data.validation_fraction": 0.1,
    "utility.class_weights": "none",
    "utility.keep": "best",
    "utility.batch_size": 0,
}
_OWN_PROTOCOLS: dict[str, dict[str, Any]] = {
    "catgcn": {"utility.class_weights": "balanced"},
    "rhgn": {
        "data.test_fraction": 0.125,
        "data.validation_fraction": 0.125,
        "utility.keep": "last",
        "utility.batch_size": 512,
    },
}
_TUNED_KEYS = ("model.hidden", "model.dropout", "utility.steps", "utility.learning_rate")
_TUNED = {"catgcn": (64, 0.1, 500, 0.01), "rhgn": (32, 0.2, 100, 0.01)}


def _path(help: str) -> Setting:
    return Setting(str, None, help, shapes_results=False)


_DATA = {
    "data.users": _path("The users table."),
    "data.items": _path("The items table."),
    "data.interactions": _path("The table of user–item pairs."),
    "data.edges": _path("A list of user–user edges."),
    "data.vectors": _path("A table of attribute values and their frozen vectors, for RHGN."),
    "data.folder": _path("Where the raw Alibaba or JD files are; else the cache's `alibaba` or `jd`."),
    "data.label": Setting(str, None, "The users' column to predict."),
    "data.positive": Setting(str, None, "The positive one of two classes; else the last in order."),
    "data.unknown_labels": Setting(tuple, None, "Codes that mean an unknown label, as an empty cell does."),
    **{key: READING_SETTINGS[key] for key in ("data.sensitive", "data.unknown_groups")},
    "data.bins": Setting(tuple, None, "Cut points for a numeric sensitive column, or `median`."),
    "data.features": Setting(tuple, None, "The users' columns that models may see, as profile fields."),
    "data.categorical": READING_SETTINGS["data.categorical"],
    "data.field_relations": Setting(
        str, "each", "Whether `each` profile field is a relation, or all are `one`.", choices=("each", "one")
    ),
    "data.attributes": Setting(tuple, None, "The items' columns, category first; else the first three."),
    "data.user_id": Setting(str, None, "The interactions' column of users."),
    "data.item_id": Setting(str, None, "The interactions' column of items."),
    "data.relation": Setting(str, None, "The interactions' column of kinds, such as click or purchase."),
    "data.relations": Setting(tuple, None, "The kinds of interaction to keep; else all."),
    **{key: READING_SETTINGS[key] for key in ("data.node_id", "data.source", "data.target")},
    "data.drop_unknown_nodes": Setting(bool, False, "Drop the rows that name an unlisted user or item."),
    "data.min_item_users": Setting(int, 2, "Items with fewer users are dropped.", at_least=1),
    "data.sample": Setting(float, 1.0, "The share of raw items and of raw clicks read.", above=0, at_most=1),
    "data.test_fraction": Setting(float, None, "Labelled users held out to test.", above=0, below=1),
    "data.validation_fraction": Setting(
        float, None, "Labelled users held out to stop and debias on.", above=0, below=1
    ),
}
_TRAINING = {
    "method": Setting(str, "catgcn", "The classifier.", choices=("catgcn", "rhgn", "logistic", "majority")),
    "protocol": Setting(
        str, "shared", "One protocol for all, or each model's `own` in the study.", choices=("shared", "own")
    ),
    "model.hidden": Setting(int, None, "Width of the network.", at_least=1),
    "model.dropout": Setting(float, None, "The share of hidden units dropped.", at_least=0, below=1),
    "utility.steps": Setting(int, None, "The most epochs.", at_least=1),
    "utility.learning_rate": Setting(float, None, "CatGCN's rate, or the peak of RHGN's.", above=0),
    "utility.batch_size": Setting(int, None, "Users in a step's loss; 0 is all.", at_least=0),
    "utility.class_weights": Setting(str, None, "`balanced` is N/(C·N_c).", choices=("none", "balanced")),
    "utility.keep": Setting(
        str, None, "The `best` epoch by validation loss, or the `last`.", choices=("best", "last")
    ),
    "utility.patience": Setting(int, 10, "Epochs without a new best before stopping.", at_least=1),
    "catgcn.fields": Setting(int, 10, "Categories drawn for each user (F).", at_least=1, at_most=100),
    "catgcn.probe": Setting(float, 1.0, "A field's extra weight in its own mixture (ρ).", at_least=0),
    "catgcn.balance": Setting(float, 0.7, "The global branch's share (α).", at_least=0, at_most=1),
    "catgcn.hops": Setting(int, 1, "Steps of propagation (K).", at_least=0),
    "catgcn.self_loop": Setting(float, 1.0, "A user's own weight in Ã, where a link has 1.", above=0),
    "catgcn.l2": Setting(float, 1e-5, "The L2 penalty.", at_least=0),
    "catgcn.links": Setting(
        tuple, None, "Relations whose shared items link users, and `edges`; else all but profile fields."
    ),
    "catgcn.max_item_users": Setting(int, 2000, "An item with more users links none of them.", at_least=2),
    "rhgn.inputs": Setting(int, 200, "Width of the node and attribute vectors.", at_least=1),
    "rhgn.layers": Setting(int, 2, "Layers of attention.", at_least=1),
    "rhgn.heads": Setting(int, 4, "Attention heads; they divide `model.hidden`.", at_least=1),
    "rhgn.weight_decay": Setting(float, 0.01, "AdamW's decay.", at_least=0),
    "rhgn.clip": Setting(float, 2.0, "The largest norm of a gradient.", above=0),
}
_DEBIASING = {
    "fair.method": Setting(str, "none", "How to debias.", choices=("none", "weights", "thresholds")),
    "fair.gap": Setting(
        str, "sp_gap", "The gap to close.", choices=("sp_gap", "eo_gap", "oae_gap", "te_gap")
    ),
    "fair.strength": Setting(float, 1.0, "The share of that gap to remove.", at_least=0, at_most=1),
    "fair.fit_on": Setting(
        str,
        None,
        "Who the gap is measured on: `validation` users (for thresholds), or all `labelled` (for weights).",
        choices=("validation", "labelled"),
    ),
    "rounds": Setting(int, 2, "Rounds of a utility phase and a fairness phase.", at_least=1),
    "fair.utility_steps": Setting(int, 2, "Steps on the network in a round (T₁).", at_least=1),
    "fair.steps": Setting(int, 30, "Steps on the aggregation weights in a round (T₂).", at_least=0),
    "fair.step_size": Setting(float, 0.5, "The most that a step moves one weight.", at_least=0),
}


def _tuned_key(model: str, key: str) -> str:
    return f"{model}.{key.partition('.')[2]}"


_PRESET_VALUES = {
    _tuned_key(model, key): dataclasses.replace(
        _TRAINING[key], default=value, help=f"`{key}` for {model}, if that is unset.", shapes_results=False
    )
    for model, values in _TUNED.items()
    for key, value in zip(_TUNED_KEYS, values, strict=True)
}
_SETTINGS = _DATA | _TRAINING | _PRESET_VALUES | _DEBIASING


def _defaults(values: Mapping[str, Any]) -> dict[str, Any]:
    """Values for the placeholders, which depend on other settings and so wait for the overrides."""
    method = values["method"]
    own = _OWN_PROTOCOLS.get(method, {}) if values["protocol"] == "own" else {}
    tuned = {key: values[_tuned_key(method, key)] for key in _TUNED_KEYS if method in _TUNED}
    fit_on = {"weights": "labelled", "thresholds": "validation"}.get(values["fair.method"])
    return _SHARED_PROTOCOL | own | tuned | {"fair.fit_on": fit_on}


_METHODS = {name: Declaration(name=name) for name in _TRAINING["method"].choices}
SCHEMA = Schema("profiling", _SETTINGS, _METHODS, lambda values: _METHODS[values["method"]], _defaults)
