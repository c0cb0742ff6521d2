"""Citeseer by topic, with each node's own features and group.

fairadj train --config=citeseer --config.num_splits=20
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.name = "citeseer"
    config.fair.tuned.edges = 30.0
    config.fair.tuned.all = 5.0
    return config
