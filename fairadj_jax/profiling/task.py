"""One split of user profiling: fit a classifier without the groups, debias it, and score held-out users."""

import dataclasses
import json
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

import numpy as np
from ml_collections import FrozenConfigDict
from scipy import sparse, special

from fairadj_jax.config.schema import Schema, Values, flatten
from fairadj_jax.data.users import UNKNOWN_LABEL, Supervision, Users, split_users
from fairadj_jax.datasets.users import load_users
from fairadj_jax.errors import InputError, notice
from fairadj_jax.metrics.group import group_metrics
from fairadj_jax.profiling.baselines import BASELINES
from fairadj_jax.profiling.fitted import Classified
from fairadj_jax.profiling.settings import SCHEMA
from fairadj_jax.profiling.thresholds import apply_offsets, fit_offsets
from fairadj_jax.training.trial import Trial

if TYPE_CHECKING:
    from fairadj_jax.profiling.networks import Network

_FEW_VALIDATION_USERS = 30


@dataclasses.dataclass(frozen=True, eq=False)
class ProfilingOutcome:
    """`tested` holds the positions of the users that `metrics` were measured on."""

    users: Users
    tested: np.ndarray
    fitted: Classified

    @property
    def metrics(self) -> dict[str, float]:
        logits, users = self.fitted.logits[self.tested], self.users
        labels, groups = users.labels[self.tested], users.groups[self.tested]
        return group_metrics(labels, logits.argmax(axis=1), groups, special.softmax(logits, axis=1))

    @property
    def facts(self) -> Mapping[str, Any]:
        classes = self.users.class_names
        return {"positive_class": classes[1] if len(classes) == 2 else None, **self.fitted.facts}

    def tables(self) -> dict[str, Mapping[str, Any]]:
        users, fitted = self.users, self.fitted
        classes, predictions = np.array(users.class_names), fitted.logits.argmax(axis=1)
        columns = {
            "id": users.ids,
            "label": classes[users.labels],
            "prediction": classes[predictions],
            "sensitive": np.array([*users.group_names, ""])[users.groups],
        }
        tested = {name: column[self.tested] for name, column in columns.items()}
        return {"test_predictions": tested, "history": fitted.history, "debiasing": fitted.debiasing_history}

    def arrays(self) -> dict[str, Any]:
        users, fitted = self.users, self.fitted
        arrays = {"node_ids": users.ids, "class_names": users.class_names, "logits": fitted.logits}
        parameters = {
            f"parameters/{key.replace('.', '/')}": a for key, a in flatten(fitted.parameters).items()
        }
        return arrays | parameters | dict(fitted.debiasing)


@dataclasses.dataclass(eq=False)
class _Model:
    """A classifier's settings, its network if it has one, and its undebiased fit on each split."""

    settings: str
    network: "Network | None"
    fits: dict[tuple[int, int], Classified] = dataclasses.field(default_factory=dict)


class ProfilingTask:
    """Remembers the latest classifier, so that a sweep over ways to debias it trains it once."""

    schema: ClassVar[Schema] = SCHEMA
    held_out: ClassVar[str] = "users"

    def __init__(self, users: Users) -> None:
        self.users = users
        self._latest: _Model | None = None
        self._lock = threading.Lock()

    @classmethod
    def load(cls, config: FrozenConfigDict) -> Self:
        return cls(load_users(config.data))

    @staticmethod
    def load_scorer(settings: Values, arrays: Mapping[str, np.ndarray]) -> NoReturn:
        raise InputError("This is a profiling run, which predicts labels and not links.")

    @property
    def input_hashes(self) -> Mapping[str, str]:
        return self.users.input_hashes

    def describe(self) -> dict[str, Any]:
        users = self.users
        behaviour = users.behaviour

        def sizes(codes: np.ndarray, names: tuple[str, ...]) -> dict[str, int]:
            return dict(
                zip(names, np.bincount(codes[codes >= 0], minlength=len(names)).tolist(), strict=True)
            )

        return {
            "name": users.name,
            "nodes": behaviour.num_users,
            "edges": behaviour.friends.nnz // 2,
            "groups": len(users.group_names),
            "group_sizes": sizes(users.groups, users.group_names),
            "users": behaviour.num_users,
            "items": len(behaviour.attributes),
            "interactions": sum(matrix.nnz for matrix in behaviour.relations.values()),
            "relations": {name: matrix.nnz for name, matrix in behaviour.relations.items()},
            "class_sizes": sizes(users.labels, users.class_names),
            "proxies": list(users.proxies),
        }

    def node_tables(self) -> NoReturn:
        raise InputError("Only the splits of link prediction can be exported, and this is profiling.")

    def split_tables(self, config: FrozenConfigDict, index: int) -> NoReturn:
        self.node_tables()

    def graph_arrays(self) -> dict[str, Any]:
        users, behaviour = self.users, self.users.behaviour
        return {
            "node_ids": users.ids,
            **{name: getattr(users, name) for name in ("groups", "group_names", "labels", "class_names")},
            "edges": np.stack(sparse.triu(behaviour.friends, format="csr").nonzero(), axis=1),
            "values": behaviour.values,
        }

    def run_split(self, config: FrozenConfigDict, index: int, trial: Trial) -> ProfilingOutcome:
        fractions = (config.data.test_fraction, config.data.validation_fraction)
        tuning = config.evaluate_on == "validation"
        supervision, tested = split_users(self.users, *fractions, config.seed, index, tuning)
        model = self._model(config)
        _refuse_nothing_to_weigh(config, model.network)
        if (index, trial.seed) not in model.fits:
            model.fits[index, trial.seed] = self._fit(model.network, supervision, config, trial)
        fitted = model.fits[index, trial.seed]
        if config.fair.method != "none":
            fitted = self._debias(model.network, fitted, supervision, config, trial)
        return ProfilingOutcome(self.users, tested, fitted)

    def _model(self, config: FrozenConfigDict) -> _Model:
        own = {
            k: v for k, v in SCHEMA.identity(flatten(config)).items() if not k.startswith(("fair.", "rounds"))
        }
        settings = json.dumps(own, sort_keys=True)
        with self._lock:
            if self._latest is None or self._latest.settings != settings:
                self._latest = network = None  # Two large graphs are never held at once.
                if config.method not in BASELINES:
                    from fairadj_jax.profiling.networks import NETWORKS

                    network = NETWORKS[config.method](
                        self.users.behaviour, len(self.users.class_names), config
                    )
                self._latest = _Model(settings, network)
            return self._latest

    def _fit(
        self, network: "Network | None", supervision: Supervision, config: FrozenConfigDict, trial: Trial
    ) -> Classified:
        if network is None:
            return BASELINES[config.method](self.users.behaviour, supervision, config)
        from fairadj_jax.profiling.fit import fit_network

        return fit_network(network, supervision, config, trial.stage("training"))

    def _debias(
        self,
        network: "Network | None",
        fitted: Classified,
        supervision: Supervision,
        config: FrozenConfigDict,
        trial: Trial,
    ) -> Classified:
        groups, names, fair = self.users.groups, self.users.group_names, config.fair
        labels = supervision.labels_of(fair.fit_on)
        known = labels != UNKNOWN_LABEL
        sizes = np.bincount(groups[known] + 1, minlength=len(names) + 1)[1:]
        if sizes.min() < _FEW_VALIDATION_USERS:
            notice(
                f"Group {names[sizes.argmin()]!r} has {sizes.min()} {fair.fit_on} user(s), so its "
                "debiasing is mostly noise. Raise data.validation_fraction, or merge groups."
            )
        if network is not None and fair.method == "weights":
            from fairadj_jax.profiling.fit import learn_weights

            return learn_weights(network, fitted, supervision, groups, config, trial.stage("debiasing"))
        offsets = fit_offsets(
            fitted.logits[known], labels[known], groups[known], len(names), fair.gap, fair.strength
        )
        logits = apply_offsets(fitted.logits, groups, offsets)
        return dataclasses.replace(fitted, logits=logits, debiasing={"offsets": offsets})


def _refuse_nothing_to_weigh(config: FrozenConfigDict, network: "Network | None") -> None:
    if config.fair.method == "weights" and (network is None or not network.aggregates):
        raise InputError(
            f"fair.method=weights learns how users weigh their neighbours, and with these settings "
            f"{config.method} has none to weigh. Use fair.method=thresholds."
        )
