"""Facebook#1684 by gender: Table 7 of the FairAdj paper.

fairadj train --config=facebook1684 --config.num_splits=20
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.name = "facebook1684"
    config.fair.tuned.edges = 1.0
    config.fair.tuned.all = 1.0
    config.plus.penalty = 2.0
    return config
