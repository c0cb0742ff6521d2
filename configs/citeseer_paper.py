"""Citeseer by topic, misaligned as in Table 3 of the FairAdj paper.

fairadj train --config=citeseer_paper --config.num_splits=20
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.name = "citeseer_paper"
    config.fair.tuned.edges = 150.0
    config.fair.tuned.all = 5.0
    config.plus.penalty = 3.0
    config.plus.margin = 0.45
    return config
