"""Pokec: field of work, audited by age. `age_cat` is a perfect proxy of the group, and is kept on purpose.

fairadj train --config=profiling_pokec --config.method=rhgn --config.num_splits=10
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config("profiling")
    config.data.name = "pokec"
    config.data.label = "bin_work_field"
    config.data.sensitive = ("bin_age",)
    config.data.features = (
        "age_cat",
        "completion_percentage",
        "spoken_languages_indicator",
        "hobbies_indicator",
    )
    config.data.field_relations = "one"
    config.catgcn.update(fields=4, dropout=0.7, balance=0.1)
    return config
