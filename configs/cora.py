"""Cora by topic: Table 5 of the FairAdj paper.

fairadj train --config=cora --config.num_splits=20
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.name = "cora"
    config.fair.tuned.edges = 20.0
    config.fair.tuned.all = 0.2
    config.plus.penalty = 1.5
    return config
