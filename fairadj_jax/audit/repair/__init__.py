"""Reduce the bias in any model's output, with no retraining. No JAX."""
