"""NBA: whether a player's salary is above the median, audited by country.

fairadj train --config=profiling_nba --config.num_splits=20 --config.baseline=logistic
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config("profiling")
    config.method = "gcn"
    config.data.name = "nba"
    config.data.label = "SALARY"
    config.data.unknown_labels = ("-1",)
    config.data.sensitive = ("country",)
    config.data.features = ("all",)
    config.data.update(test_fraction=0.25, validation_fraction=0.25)
    return config
