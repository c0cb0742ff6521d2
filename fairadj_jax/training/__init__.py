"""The host side of training: the loop, checkpoints and devices."""

from functools import partial

from fairadj_jax._moved import moved_name

__getattr__ = partial(moved_name, "training")
