"""German credit's graph of similar clients, by gender: a graph of MORAL's Table 2.

fairadj train --config=german --config.method=ranker --config.protocol=70_10_20 --config.top.merge=True
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.name = "german"
    return config
