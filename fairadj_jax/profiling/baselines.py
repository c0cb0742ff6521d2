"""What a network has to beat: the majority class, and logistic regression without a graph."""

import numpy as np
from ml_collections import FrozenConfigDict

from fairadj_jax.data.users import UNKNOWN_LABEL, Behaviour, Supervision
from fairadj_jax.profiling.fitted import Classified

_INVERSE_PENALTIES = (0.01, 0.1, 0.3, 1.0, 3.0, 10.0)
# Of a class that no training user has. It is finite, so that logits can be subtracted.
_LEAST_PROBABILITY = 1e-12


def fit_majority(behaviour: Behaviour, supervision: Supervision, config: FrozenConfigDict) -> Classified:
    counts = np.bincount(
        supervision.train[supervision.train != UNKNOWN_LABEL], minlength=supervision.num_classes
    )
    logits = np.log(np.maximum(counts / counts.sum(), _LEAST_PROBABILITY))
    return Classified(np.tile(logits, (behaviour.num_users, 1)), {"bias": logits})


def fit_logistic(behaviour: Behaviour, supervision: Supervision, config: FrozenConfigDict) -> Classified:
    """On a 0/1 feature for each profile value and item attribute, with the penalty that validates best."""
    from sklearn.linear_model import LogisticRegression

    features = behaviour.values_of_users().astype(np.float64)
    train, validation = (
        np.flatnonzero(part != UNKNOWN_LABEL) for part in (supervision.train, supervision.validation)
    )
    class_weights = supervision.class_weights(config.utility.class_weights)

    def fit(inverse_penalty: float) -> Classified:
        labels = supervision.train[train]
        model = LogisticRegression(C=inverse_penalty, max_iter=1000)
        model.fit(features[train], labels, class_weights[labels])
        probabilities = np.zeros((behaviour.num_users, supervision.num_classes))
        probabilities[:, model.classes_] = model.predict_proba(features)
        return Classified(
            np.log(np.maximum(probabilities, _LEAST_PROBABILITY)),
            {"kernel": model.coef_.T, "bias": model.intercept_},
            facts={"inverse_penalty": inverse_penalty},
        )

    def validation_loss(fitted: Classified) -> float:
        labels = supervision.validation[validation]
        return -float(class_weights[labels] @ fitted.logits[validation, labels])

    return min(map(fit, _INVERSE_PENALTIES), key=validation_loss)


BASELINES = {"logistic": fit_logistic, "majority": fit_majority}
