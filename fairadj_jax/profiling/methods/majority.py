"""The commonest training class for everyone: what any classifier has to beat."""

import numpy as np

from fairadj_jax.data.users import Behaviour, Supervision
from fairadj_jax.profiling.method import Classified, ProfilingMethod, logits_of


def fit(behaviour: Behaviour, supervision: Supervision, *_: object) -> Classified:
    counts = supervision.class_counts()
    logits = logits_of(counts / counts.sum())
    return Classified(np.tile(logits, (behaviour.num_users, 1)), {"bias": logits})


METHOD = ProfilingMethod(name="majority", fit=fit)
