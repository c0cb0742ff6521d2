"""JD's shop: gender from clicks, audited by age. The study's rates, not run on the full set.

fairadj train --config=profiling_jd --config.data.folder=RAW_FILES --config.num_splits=10
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config("profiling")
    config.data.name = "jd"
    config.data.label = "gender"
    config.data.sensitive = ("age_range",)
    config.data.bins = ("36",)
    config.data.relations = ("click",)
    config.data.sample = 0.15
    config.catgcn.update(learning_rate=0.01, dropout=0.1, probe=39.0, balance=0.7)
    config.rhgn.update(learning_rate=1e-3, hidden=64, clip=1.0)
    return config
