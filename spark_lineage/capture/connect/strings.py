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
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|U(00[01][0-9a-fA-F]{5})|([01][0-7]{2})|(.))", re.DOTALL)
_ESCAPED = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a", "%": "\\%", "_": "\\_"}


def harmless(text: str) -> str:
    """Of the same length, with private characters in place of those that a parser looks for."""
    return _HOSTILE.sub(lambda found: chr(_SHIFT + ord(found[0])), text)


def restored(text: str) -> str:
    return text.translate(_RESTORE)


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


def value_of(typed: str) -> str:
    r"""The string that a literal in SQL stands for.

    >>> value_of(r"'a\tb\.\u00e4'"), value_of(r"r'\d'")
    ('a\tb.ä', '\\d')
    """
    return typed[2:-1] if typed[0] in "rR" else _ESCAPE.sub(_unescaped, typed[1:-1])


def quoted(value: str, quote: str) -> str:
    return quote + value.replace("\\", "\\\\").replace(quote, f"\\{quote}") + quote


def _unescaped(found: re.Match[str]) -> str:
    if found[4]:
        return _ESCAPED.get(found[4], found[4])
    code = int(found[3], 8) if found[3] else int(found[1] or found[2], 16)
    return "\ufffd" if 0xD800 <= code < 0xE000 or code > 0x10FFFF else chr(code)


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(filter(None, texts), key=len, reverse=True)))


def _made_harmless(found: re.Match[str]) -> str:
    return harmless(found[0])
