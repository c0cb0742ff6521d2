"""Berkeley13 by gender, with incomplete profiles too: 20,933 nodes and 747,205 edges.

fairadj train --config=berkeley13_full --config.num_splits=20
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.name = "berkeley13_full"
    config.fair.pairs = "edges"
    return config
