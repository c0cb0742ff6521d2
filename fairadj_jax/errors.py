"""What we tell users: errors that stop a command, and notices that do not."""

import difflib
import logging
from collections.abc import Iterable

logger = logging.getLogger("fairadj_jax")


class InputError(ValueError):
    """A file, option or setting that the user can put right. The message says how."""


class DivergenceError(InputError):
    """Training left the finite numbers. The message names the setting to lower."""


def notice(message: str) -> None:
    """Tell the user about something dropped, merged, assumed or doubtful."""
    logger.warning("%s", message)


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or nothing when none is close."""
    closest = difflib.get_close_matches(typed, list(known), n=1)
    return f" Did you mean {closest[0]}?" if closest else ""
