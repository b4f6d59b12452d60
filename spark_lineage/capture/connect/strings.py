"""Strings and names that a parser of a plan's text cannot take for syntax."""

import re
from collections.abc import Iterable

PARSED = re.compile(
    r"(?i)(from|schema_of)_\w+|(try_)?(to_(number|char|varchar)|variant_get)|identifier|options"
)
"""Spark parses these functions' strings while it analyzes them."""

_HOSTILE = re.compile(
    r"[][(),#\n\r]|\.(?=\.\. )|\b(?=(AS|as|CASE|WHEN|THEN|ELSE|END|if|else|lambda)\b)\w"
)
_SHIFT = 0xE100
_RESTORE = {_SHIFT + code: code for code in range(128)}
_ENDS_OPERAND = (
    r"(?=[,)\]\n]| [^\w ]| (?:as|else|THEN|WHEN|ELSE|END|AND|OR|IN|LIKE|ESCAPE|ASC|DESC|AS)\b|$)"
)


def harmless(text: str) -> str:
    """Of the same length, with private characters in place of those that a parser looks for."""
    return _HOSTILE.sub(lambda found: chr(_SHIFT + ord(found[0])), text)


def disguised(text: str) -> str:
    """For a string such as '1' or 'null', which the text would show like a value of another type."""
    return chr(_SHIFT + ord(text[0])) + text[1:] if text[0].isascii() else text


def restored(text: str) -> str:
    return text.translate(_RESTORE)


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def as_operands(literals: Iterable[str]) -> re.Pattern[str] | None:
    """Finds any of them where it is a whole operand."""
    return re.compile(f"(?:{listed}){_ENDS_OPERAND}") if (listed := _any_of(literals)) else None


def with_harmless_names(text: str, names: Iterable[str]) -> str:
    """Names cannot be changed in a request, but in the answer each ends in its id."""
    odd = _any_of(filter(_HOSTILE.search, names))
    return re.sub(rf"(?i)(?<=[ \[(,-])(?:{odd})(?=#\d)", _made_harmless, text) if odd else text


def with_harmless_literals(text: str, literals: Iterable[str]) -> str:
    """Else `key(1)` in a string would be shown as a function. Mere punctuation cannot be found."""
    odd = _any_of(one for one in literals if _HOSTILE.search(one) and re.search(r"\w\W|\W\w", one))
    return re.sub(rf"(?<=[ \[(,])(?:{odd}){_ENDS_OPERAND}", _made_harmless, text) if odd else text


def quoted(value: str, quote: str) -> str:
    return quote + value.replace("\\", "\\\\").replace(quote, f"\\{quote}") + quote


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(filter(None, texts), key=len, reverse=True)))


def _made_harmless(found: re.Match[str]) -> str:
    return harmless(found[0])
