"""Link prediction: its methods, their scorers, and their evaluation."""

from functools import partial

from fairadj_jax._moved import moved_name

__getattr__ = partial(moved_name, "links")
