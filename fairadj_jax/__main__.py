"""`python -m fairadj_jax` is the `fairadj` command."""

from fairadj_jax.cli import main

raise SystemExit(main())
