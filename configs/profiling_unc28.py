"""UNC28: gender from majors, dorm, high school and friends, audited by class year.

fairadj train --config=profiling_unc28 --config.method=rhgn --config.num_splits=10
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config("profiling")
    config.data.name = "unc28"
    config.data.label = "gender"
    config.data.sensitive = ("year",)
    config.data.bins = ("median",)
    config.data.features = ("major", "minor", "dorm", "high_school")
    config.data.min_item_users = 8
    config.catgcn.update(fields=4, self_loop=100.0)
    return config
