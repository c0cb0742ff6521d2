"""Settings of every task."""

from fairadj_jax.config.setting import Setting


def _not_in_identity(kind: type, default: object, help: str, **limits: object) -> Setting:
    """A key that may change between two commands on one run folder."""
    return Setting(kind, default, help, shapes_results=False, **limits)  # type: ignore[arg-type]


COMMON_SETTINGS = {
    "preset": _not_in_identity(str, "custom", "The name of the config file, for folders and tables."),
    "seed": Setting(int, 0, "Split i depends on the data, this seed and i alone.", at_least=0, below=2**64),
    "num_splits": _not_in_identity(
        int, 1, "How many random splits to train and evaluate.", at_least=1, at_most=1000
    ),
    "baseline": _not_in_identity(str, None, "A second method that `train` runs and prints beside the first."),
    "evaluate_on": Setting(
        str, "test", "`validation` is for tuning: the test set stays unseen.", choices=("test", "validation")
    ),
    "checkpoint_seconds": _not_in_identity(float, 300.0, "Time between checkpoints in a split.", at_least=0),
    "tensorboard": _not_in_identity(bool, False, "Also write each split's curves as TensorBoard events."),
    "data.name": Setting(str, None, "A built-in data set."),
    "data.root": _not_in_identity(
        str, None, "The download cache; else FAIRADJ_DATA_DIR or the user's cache."
    ),
    "devices.share": _not_in_identity(
        str,
        "splits",
        "What several devices divide: whole `splits`, the edges of one `graph`, or `nothing`.",
        choices=("splits", "graph", "nothing"),
    ),
    "devices.coordinator": _not_in_identity(
        str, None, "HOST:PORT of process 0 of a multi-process run, or `detect` on Slurm and TPU pods."
    ),
    "devices.bind": _not_in_identity(
        str,
        None,
        "The HOST:PORT on which process 0 listens, if the coordinator's name leads elsewhere there.",
    ),
    "devices.local_ids": _not_in_identity(
        tuple, None, "The GPUs of its host that this process takes, such as `0,1`; else all of them."
    ),
    "devices.deterministic": _not_in_identity(
        bool, False, "Forgo a GPU's faster operations that give other roundings on each run."
    ),
    "devices.num_processes": _not_in_identity(
        int, None, "The size of a multi-process run.", at_least=1, at_most=65_536
    ),
    "devices.process_id": _not_in_identity(
        int, None, "This process's number, from 0.", at_least=0, below=65_536
    ),
}
