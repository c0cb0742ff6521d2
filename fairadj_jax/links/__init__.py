"""Link methods. Each is a module here with `fit(graph, config, trial) -> Fitted`.

A method sees the training graph alone, so the held-out edges cannot leak into it.
"""

import importlib
from collections.abc import Callable

from ml_collections import FrozenConfigDict

from fairadj_jax.data.records import Graph
from fairadj_jax.links.fitted import Fitted
from fairadj_jax.training.trial import Trial

Method = Callable[[Graph, FrozenConfigDict, Trial], Fitted]


def method_named(name: str) -> Method:
    """Imported only now, since most methods bring JAX or gensim. config/links.py lists the names."""
    return importlib.import_module(f"fairadj_jax.links.{name}").fit
