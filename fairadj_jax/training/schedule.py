"""How long each phase of training lasts, and when it is checked."""

from typing import NamedTuple


class Schedule(NamedTuple):
    """So many rounds of a utility phase and a fairness phase.

    Attributes:
        fair_setting: the key to lower if a fairness phase diverges.
        keep_lowest: a curve. The result is the state where it was lowest, rather than the last.
        patience: stop after this many checks without a new lowest.
    """

    rounds: int
    utility_steps: int
    fair_steps: int = 0
    fair_setting: str = "fair.step_size"
    steps_between_checks: int = 10
    keep_lowest: str | None = None
    patience: int | None = None

    def segments(self) -> list[tuple[str, int]]:
        """For each point of the curves, its phase and the steps since the point before."""
        one_round = [
            (phase, min(self.steps_between_checks, steps - start))
            for phase, steps in (("utility", self.utility_steps), ("fairness", self.fair_steps))
            for start in range(0, steps, self.steps_between_checks)
        ]
        return one_round * self.rounds
