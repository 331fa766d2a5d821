"""Failures that reach the user as one message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The user's file, flag or argument is wrong. Commands exit with 2."""


class ServiceError(RuntimeError):
    """Kafka, Redis or the state in them cannot be used. Commands exit with 1."""


class Unavailable(ServiceError):
    """A failure that may pass by itself, so a worker or a gateway tries again."""


def plain(text: str) -> str:
    """Control characters in a name could drive the terminal."""
    return text if text.isprintable() else repr(text)


def escaped(message: str) -> str:
    """The same for a message, which may have several lines."""
    return "".join(
        each if each.isprintable() or each == "\n" else repr(each)[1:-1] for each in message
    )


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """The fix for a misspelt name."""
    known = sorted(choices)
    close = get_close_matches(wrong.lower(), known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Use one of: {', '.join(known[:30])}."
