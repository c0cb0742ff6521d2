"""Pubmed by topic, with each node's own features and group.

fairadj train --config=pubmed --config.num_splits=20
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.name = "pubmed"
    config.fair.tuned.edges = 150.0  # Tuned with data.features=none.
    return config
