"""Column names that Spark generates from a formula, and that therefore hold its literals."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from glob import escape

from spark_lineage.masking.policy import has_long_number
from spark_lineage.model import MASK, Column

_GENERATED = re.compile(
    r"^[\w.<>-]*\(.*\)|^CASE WHEN |^[A-Z_]+ ?'|^~|\S\[.*\]| (R?I?LIKE|[+-] INTERVAL) ", re.DOTALL
)
_OPERATION = re.compile(
    r"\(.* ([-+*/%&|^<>=]+|AND|OR|IN|div) .*\)|CASE WHEN .* END|\(NOT .*\)", re.DOTALL
)
_CALL = re.compile(r"(\w+)\(.*\)", re.DOTALL)
_OF_ONE_COLUMN = re.compile(r"\w+\((DISTINCT )?(\w+|\*)?\)")
_WORD = re.compile(r"\w+(?:\.\d+)?")
_KEYWORDS = re.compile(
    r"AND|OR|NOT|IN|IS|AS|CASE|WHEN|THEN|ELSE|END|NULL|true|false|div|R?I?LIKE|ESCAPE|BETWEEN|DISTINCT"
    r"|OVER|PARTITION|ORDER|BY|ASC|DESC|NULLS|FIRST|LAST|ROWS|RANGE|UNBOUNDED|PRECEDING|FOLLOWING|CURRENT"
    r"|ROW|FILTER|WHERE|FROM|TO|BOTH|LEADING|TRAILING|INTERVAL|YEAR|MONTH|DAY|HOUR|MINUTE|SECOND|X"
    r"|(TINY|SMALL|BIG)?INT|FLOAT|DOUBLE|STRING|BINARY|BOOLEAN|DATE|TIME(STAMP(_[NL]TZ)?)?"
    r"|ARRAY|MAP|STRUCT|DECIMAL|CAST|TRY_CAST"
    r"|lambdafunction|namedlambdavariable|scalarsubquery|listquery|variablereference"
)
_MOMENT = re.compile(r"\b(DATE|TIME\w*) '([^']*)'")
_AROUND_MASK = re.compile(r"(?<![^\s(),\['])[^\s(),\[\]']*?\*\*\*[^\s(),\[\]']*")
_MASKS = re.compile(r"\*\*\*(?:[\s,']*\*\*\*)+")


def words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def may_be_generated(name: str) -> bool:
    """Whether it has the form of some formula. People type such names too: `weight(kg)`."""
    return bool(_GENERATED.search(name))


def is_generated(name: str, functions: Container[str]) -> bool:
    """Whether it has the form of a formula over Spark's own operators and `functions`."""
    if name.isidentifier():
        return False
    call = _CALL.match(name)
    return bool(_OPERATION.match(name) or (call and call[1].lower() in functions))


def rebuilt(name: str, known: Container[str], hidden: Container[str], functions: Container[str]) -> str:
    """A generated name with only its keywords, `functions`, short numbers and `known` words.

    `hidden` are the words of masked literals. One of those is no function and no plain number.

    >>> rebuilt("concat(email, pepper-7)", {"email"}, {"pepper", "7"}, {"concat"})
    'concat(email, ***)'
    >>> rebuilt("(born < TIMESTAMP_LTZ '1959-12-31 16:00:00')", {"born"}, (), ())
    "(born < TIMESTAMP_LTZ '***')"
    """

    def vetted(found: re.Match[str]) -> str:
        word = found[0]
        is_number = word.replace(".", "").isdigit() and not has_long_number(word)
        is_function = name.startswith("(", found.end()) and word.lower() in functions
        is_syntax = (is_number or is_function) and word.lower() not in hidden
        return word if is_syntax or word.lower() in known or _KEYWORDS.fullmatch(word) else MASK

    def moment(found: re.Match[str]) -> str:
        """Its digits are no plain numbers, and need not be those of the literal in the formula."""
        return found[0] if all(word in known for word in words(found[2])) else f"{found[1]} '{MASK}'"

    name = _MOMENT.sub(moment, name)
    return _MASKS.sub(MASK, _AROUND_MASK.sub(MASK, _WORD.sub(vetted, name)))


def without_formula(name: str, known: Container[str], functions: Container[str]) -> str:
    """A generated name whose formula we never saw, so that a column cannot be told from a literal."""
    if _OF_ONE_COLUMN.fullmatch(name) or rebuilt(name, known, (), functions) == name:
        return name
    return f"{name.partition('(')[0]}({MASK})" if name[0] == "(" or _CALL.match(name) else f"CASE {MASK}"


def needs_note(columns: Iterable[Column]) -> bool:
    """Whether a reader could not work out by itself how a writer recorded these columns' names."""
    return any(
        MASK in name or (may_be_generated(name) and not _OF_ONE_COLUMN.fullmatch(name))
        for name in all_names(columns)
    )


def as_written(read: Sequence[str], written: Sequence[str]) -> dict[str, str]:
    """For each of the names that were read, the one that its writer recorded, if there is any."""
    spelled = {name.lower() for name in written}
    found = {name: name for name in read if name.lower() in spelled}
    # A name that starts with a mask fits almost any other, so it chooses last.
    for masked in sorted((name for name in written if MASK in name), key=lambda name: name[0] == "*"):
        if raw := next((name for name in read if name not in found and fits(name, masked)), None):
            found[raw] = masked
    return found


def unnumbered(masked: str) -> str:
    return re.sub(r" #\d+$", "", masked)


def fits(name: str, masked: str) -> bool:
    pattern = "*".join(map(escape, unnumbered(masked).lower().split(MASK)))
    return fnmatchcase(name.lower(), pattern)


def all_names(columns: Iterable[Column]) -> Iterator[str]:
    """Those of struct fields too."""
    for column in columns:
        yield column.name
        if column.fields:
            yield from all_names(column.fields)
