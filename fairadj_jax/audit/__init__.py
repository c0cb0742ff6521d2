"""Say whether any model's scores, lists or predictions are fair, and how sure that is. No JAX."""

from fairadj_jax.audit.lists import audit_lists
from fairadj_jax.audit.predictions import audit_predictions
from fairadj_jax.audit.result import Audit
from fairadj_jax.audit.scores import audit_scores
from fairadj_jax.config.reading import ReadOptions
from fairadj_jax.metrics.intervals import Statistics

__all__ = ["Audit", "ReadOptions", "Statistics", "audit_lists", "audit_predictions", "audit_scores"]
