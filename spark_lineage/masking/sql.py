"""SQL text as it may be recorded: with no comments or settings, and only the literals that are shown."""

import itertools
import re
from collections.abc import Callable, Iterator

from spark_lineage import sql_text
from spark_lineage.masking.policy import NUMBER, Literal
from spark_lineage.model import MASK

_SETTINGS = {"options", "tblproperties", "properties", "dbproperties", "serdeproperties", "credential"}
_SETTINGS |= {"format_options", "copy_options", "encryption"}
_NUMBER = re.compile(rf"({NUMBER.pattern})(?i:BD|[LSYDF])?(?![\w.])|0[xX]\w+")
_DURATION = re.compile(
    r"(?i)(?:[\d\s:.+-]|(?:year|month|week|day|hour|minute|(?:milli|micro)?second)s?)+"
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|U(00[01][0-9a-fA-F]{5})|([01][0-7]{2})|(.))", re.DOTALL)
_ESCAPED = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a", "%": "\\%", "_": "\\_"}


def literals(text: str) -> Iterator[Literal]:
    return (literal for _, literal in tokens(text) if literal)


def literals_after(word: str, text: str) -> list[Literal]:
    """Those from the first use of a keyword on."""
    if word not in text.lower():
        return []
    rest = itertools.dropwhile(lambda pair: pair[0].text.lower() != word, tokens(text))
    return [literal for _, literal in rest if literal]


def masked(text: str, literal_sql: Callable[[Literal, str], str], name: Callable[[str], str]) -> str:
    """Lines stay where they are.

    `literal_sql` is given each literal and its text as typed, and gives what is to stand for it.
    `name` does the same for each name in backticks. The values of OPTIONS and the like, and of SET, are
    credentials as far as we can tell.
    """
    pieces, at, settings_depth, words = [], 0, 0, [""]
    for (kind, typed, start), literal in tokens(text):
        if kind == "other" and not (literal or settings_depth or typed in "(="):  # nearly all of them
            words.append(typed.lower())
            continue
        pieces.append(text[at:start])
        piece, at = typed, start + len(typed)
        if kind == "comment":
            pieces.append("\n" * typed.count("\n") or " " * typed.startswith("/*"))
            continue
        if words[1:2] == ["set"] and typed == "=" and words[2:3] not in (["var"], ["variable"]):
            return "".join(pieces) + f"= {MASK}" + "\n" * text.count("\n", at)
        if typed == "(" and (settings_depth or words[-1] in _SETTINGS):
            settings_depth += 1
        elif typed == ")" and settings_depth:
            settings_depth -= 1
        elif settings_depth and literal:
            piece = literal.sql(shown=False)
        elif settings_depth and typed not in ",.=" and words[-1] not in "(,.":
            piece = MASK
        elif literal:
            piece = literal_sql(literal, typed)
        elif kind == "name":
            piece = "`" + name(typed[1:-1].replace("``", "`")).replace("`", "``") + "`"
        words.append(typed.lower())
        pieces.append(piece + "\n" * (typed.count("\n") - piece.count("\n")))
    return "".join(pieces) + text[at:]


def tokens(text: str) -> Iterator[tuple[sql_text.Token, Literal | None]]:
    """As `sql_text.tokens`, each with the literal that it is. A number is one token."""
    end, previous = 0, ""
    for token in sql_text.all_tokens(text):
        if token.start < end:
            continue
        is_interval, previous = previous == "interval", token.text.lower()
        if token.kind == "string":
            value = value_of(token.text)
            yield (
                token,
                Literal(value, "interval" if is_interval and _DURATION.fullmatch(value) else "string"),
            )
        elif previous in ("true", "false"):
            yield token, Literal(previous, "boolean")
        elif token.text[0].isdigit() and (number := _NUMBER.match(text, token.start)):
            end = number.end()
            yield (
                token._replace(text=number[0]),
                Literal(number[1] or number[0], "number" if number[1] else "binary"),
            )
        else:
            yield token, None


def value_of(typed: str) -> str:
    r"""The string that a literal in SQL stands for.

    >>> value_of(r"'a\tb\.\u00e4'"), value_of(r"r'\d'")
    ('a\tb.ä', '\\d')
    """
    if typed[0] in "rR$":
        return typed[2:].removesuffix("$$" if typed[0] == "$" else typed[1])
    return _ESCAPE.sub(_unescaped, typed[1:-1])


def _unescaped(found: re.Match[str]) -> str:
    if found[4]:
        return _ESCAPED.get(found[4], found[4])
    code = int(found[3], 8) if found[3] else int(found[1] or found[2], 16)
    return "\ufffd" if 0xD800 <= code < 0xE000 or code > 0x10FFFF else chr(code)
