"""Tuned kernels behind plain names. Pure JAX."""
