"""Run folders, and the experiments and sweeps that fill them."""
