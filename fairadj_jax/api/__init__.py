"""The Python API. `fairadj_jax` exports its public names."""
