"""UNC28 by gender: Table 2 of the FairAdj paper.

fairadj train --config=unc28 --config.num_splits=20
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.name = "unc28"
    config.fair.pairs = "edges"
    config.fair.tuned.edges = 0.1
    config.fair.tuned.all = 0.1
    config.plus.penalty = 40.0
    config.plus.margin = 0.02
    return config
