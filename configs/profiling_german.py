"""German credit: whether a client is a good risk, audited by gender.

fairadj train --config=profiling_german --config.num_splits=20 --config.baseline=logistic
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config("profiling")
    config.method = "gcn"
    config.data.name = "german"
    config.data.label = "GoodCustomer"
    config.data.sensitive = ("Gender",)
    config.data.features = ("all",)
    config.data.update(test_fraction=0.25, validation_fraction=0.25)
    # The edges were drawn between clients with like features, so who the neighbours are says little.
    config.gcn.update(penalty=20.0, identity_gain=1.0)
    return config
