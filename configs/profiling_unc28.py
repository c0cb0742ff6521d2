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
    config.utility.patience = 30
    # With the study's self-loop of 1, a student's own profile is lost among their neighbours'.
    config.catgcn.update(links=("dorm", "edges"), self_loop=100.0)
    config.catgcn.update(fields=4, l2=2e-3, dropout=0.6, balance=0.9, probe=39.0)
    config.rhgn.inputs = 16
    return config
