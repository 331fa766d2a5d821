"""Times and durations are integer milliseconds inside the package."""

import re
import time
from datetime import UTC, date, datetime, timedelta

from pricer.errors import InputError

Time = date | str | int | float

DAY = 86_400_000

_UNITS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": DAY}
_PART = r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*"
_LONGEST = 366 * DAY
_YEAR_10000 = 253_402_300_800_000


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


def duration(value: object) -> int:
    """Read "90s", "1h30m" or a timedelta."""
    if isinstance(value, timedelta):
        length = value.total_seconds() * 1000
    elif isinstance(value, str) and re.fullmatch(f"({_PART})+", text := value.strip().lower()):
        length = sum(float(count) * _UNITS[unit] for count, unit in re.findall(_PART, text))
    else:
        raise InputError(f'{value!r} is not a duration. Write it like "45s", "30m", "24h" or "7d".')
    if not 0 <= length <= _LONGEST:
        raise InputError(f"{value!r} is not between 0 and 366 days.")
    return round(length)


def instant(value: Time) -> int:
    """Read epoch milliseconds, RFC 3339 or a datetime. No zone means UTC."""
    try:
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
        if isinstance(moment, date) and not isinstance(moment, datetime):
            moment = datetime(moment.year, moment.month, moment.day)
        if isinstance(moment, datetime):
            zoned = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
            return round(zoned.timestamp() * 1000)
        if 0 <= moment < _YEAR_10000:
            return int(moment)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{value!r} is not a time. Use RFC 3339 or epoch milliseconds.")


def epoch_ms(ts: float | datetime | None) -> int | None:
    """Of an event. None if it gives none that can be used."""
    if isinstance(ts, datetime):
        return max(instant(ts), 0)
    return int(ts) if ts and 0 < ts < _YEAR_10000 else None


def rfc3339(ts: int) -> str:
    return datetime.fromtimestamp(ts / 1000, UTC).isoformat(timespec="seconds")


def minute(ts: int) -> str:
    return rfc3339(ts)[:16].replace("T", " ")


def time_or_ago(text: str, now: int | None = None) -> int:
    """A time, or a duration before now."""
    return time_or_after(text, wall_clock() if now is None else now, -1)


def with_its_day(text: str, ts: int) -> int:
    """An end that is written as a date takes in that whole day."""
    return ts + DAY * bool(re.fullmatch(r"\d{4}-\d\d-\d\d", text))


def time_or_after(text: str, moment: int, sign: int = 1) -> int:
    if re.fullmatch(f"({_PART})+", text):
        return moment + sign * duration(text)
    return instant(int(text) if text.isdigit() else text)
