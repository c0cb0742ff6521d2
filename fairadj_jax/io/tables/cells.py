"""What the text of a cell means: a name, a gap, a number or a time."""

import re
import unicodedata
import warnings

import numpy as np

_MISSING_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "<na>", "?", "-", "--", ".", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
_ACCOUNTING_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_CURRENCY = re.compile(r"[$€£¥] ?| ?[$€£¥]")


def name_key(name: str) -> str:
    """What a column name is matched by: `User ID`, `user_id` and `userId` are alike."""
    return re.sub(r"[\W_]+", "", value_key(name))


def value_key(text: str) -> str:
    """What a category is matched by: letter case, spacing and Unicode form do not count."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_missing(text: str) -> bool:
    return text.casefold() in _MISSING_WORDS


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d*|[1-9]\d{{0,2}}([{thousands} '’]\d{{3}})+)"
    return re.compile(rf"[+-]?(?=[{decimal}]?\d){whole}([{decimal}]\d*)?(e[+-]?\d+)?|[+-]?inf(inity)?")


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def to_number(text: str, decimal: str = ".") -> float:
    """The number that `text` spells with this decimal mark, or NaN."""
    text = _CURRENCY.sub("", value_key(text).replace("−", "-"))
    if negative := _ACCOUNTING_NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    scale = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    if not _NUMBERS[decimal].fullmatch(text):
        return np.nan
    return float(re.sub(rf"[^\w+{decimal}-]", "", text).replace(",", ".")) / scale


def is_number(text: str) -> bool:
    return not (np.isnan(to_number(text, ".")) and np.isnan(to_number(text, ",")))


def time_readings(texts: np.ndarray) -> list[np.ndarray]:
    """Seconds since 1970 (NaN where unreadable) under each date format that fits the texts best."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    def under(layout: str) -> np.ndarray:
        times = pd.to_datetime(pd.Series(texts), format=layout, errors="coerce", utc=True)
        return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()

    example = next((text for text in texts if not is_missing(text)), "")
    layouts = ["ISO8601"]
    with warnings.catch_warnings(action="ignore"):
        for day_first in (False,) if example[:4].isdigit() else (False, True):
            layout = guess_datetime_format(example, dayfirst=day_first)
            if layout and "%d" in layout and layout not in layouts:
                # An example in May does not show whether months are cut short.
                layouts += dict.fromkeys([layout, layout.replace("%B", "%b"), layout.replace("%b", "%B")])
    readings = [under(layout) for layout in layouts]
    fewest_gaps = min(np.isnan(reading).sum() for reading in readings)
    best = [reading for reading in readings if np.isnan(reading).sum() == fewest_gaps]
    return [best[0], *(other for other in best[1:] if not np.array_equal(other, best[0], equal_nan=True))]
