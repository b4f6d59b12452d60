"""Which columns a call names. A job fails without them, even if no output depends on them."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import lru_cache, reduce

from spark_lineage import naming, sql_text
from spark_lineage.model import Column, Domain, Input, Named, Path, Shape, counted_past
from spark_lineage.plan.tree import Attribute
from spark_lineage.plan.values import Relation, UserCall, Value

LISTS_COLUMNS = {"select", "selectExpr", "sql", "DataFrame", "track_df"}
"""The calls whose projections may name a column only to pass it on. The last two stand for calls that
were made before tracking began."""

_ADAPTS_TO_COLUMNS = re.compile(r"(na\.)?(fill(na)?|replace)|withColumns?Renamed|describe|summary|to")
_LAYOUT = re.compile(
    r"(?is)\b(?:partition(?:ed\s+by)?|cluster(?:ed)?\s+by|sorted\s+by)\s*\((?:[^()]|\([^()]*\))*\)"
    r"|\breplace\s+where\b.*?(?=\b(?:select|values|table|from)\b)"
)
_NAME = r"(?:`(?:[^`]|``)*`|\w+)"
DOTTED = rf"{_NAME}(?:\.{_NAME})*"
_LEFT_OUT = re.compile(
    rf"(?i)(?:\*\s*except\s*\(|\|>\s*(?:drop|set)\b)\s*({DOTTED}(?:\s*,\s*{DOTTED})*)"
)
_FEW_INPUTS = 8


class _Everything:
    def __contains__(self, name: object) -> bool:
        return True


EVERYTHING = _Everything()


def spelled_by(call: UserCall, width: int = 0) -> Container[str]:
    """The lower-case names that a call may have spelled out. `width` is that of its projection."""
    if call.listed_before is not None:
        return EVERYTHING
    if call.operation in ("sql", "selectExpr"):
        words = _words(*[given for given in call.columns or call.args if isinstance(given, str)])
        return EVERYTHING if "identifier" in words else words
    if call.operation == "select":
        has_star = any(isinstance(given, str) and given.endswith("*") for given in call.columns)
        if width in (0, len(call.columns)) and not has_star:
            return EVERYTHING
        return words_given(call)  # A Column may be a star too.
    if _ADAPTS_TO_COLUMNS.fullmatch(call.operation):
        return () if "Renamed" in call.operation else _words(repr(call.args).replace("'", "`"))
    return EVERYTHING


def passed_on_by(call: UserCall, width: int) -> Container[str]:
    """The names that a projection of the call's may have spelled out only to pass them on."""
    if call.listed_before is not None:
        return call.listed_before
    return spelled_by(call, width) if call.operation in LISTS_COLUMNS else ()


def words_given(call: UserCall) -> frozenset[str]:
    """Asking for the text of a Column costs a round trip."""
    call.columns = [given if isinstance(given, str) else repr(given)[8:-2] for given in call.columns]
    return _words(call.sql, *call.columns) | {str(given).lower() for given in call.columns}


def layout(call: UserCall, columns: Iterable[Column]) -> list[str]:
    """The columns of its target that a write partitions, buckets, sorts or replaces by."""
    clauses = _LAYOUT.findall(sql_text.bare(call.sql)) if call.sql else ()
    words = _words(*clauses) if call.sql else words_given(call)
    return [column.name for column in columns if column.name.lower() in words]


def carried(
    calls: Sequence[UserCall], columns: Iterable[tuple[str, Value]], scope: Relation
) -> list[str]:
    """The columns that are plain copies, and that no call names, nor any of their fields."""
    named = {(dataset, path[0]) for call in calls for dataset, path in call.named}

    def is_unnamed(link: Input) -> bool:
        read = scope.reads.get(link.source)
        return bool(read and (read.dataset.name, link.column) not in named)

    return [
        name
        for name, one in columns
        if one.inputs and all(map(is_unnamed, one.inputs))
        if all(step.qualifier and not step.parents for step in one.formulas)
    ]


def are_one_column(values: Sequence[Value], scope: Relation) -> bool:
    """Whether each is the same untouched column, so that all would go if its dataset lost it.

    Of two readers of the same files, only one may have a schema of its own.
    """
    found = set()
    for value in values:
        link, *others = value.inputs or [Input(-1, "")]
        read = scope.reads.get(link.source)
        if others or value.formulas or not read:
            return False
        name, domain, version = read.dataset.name, read.dataset.domain, read.dataset.version
        found.add((name, version, link[1:], domain not in (Domain.TABLE, Domain.VIEW) and read.call))
    return len(found) == 1


def with_fields(value: Value, fields: Sequence[Column]) -> Iterator[Value]:
    """A column, and each struct field below it."""
    yield value
    for field in fields:
        yield from with_fields(value.field(field.name), field.fields)


@lru_cache(maxsize=64)
def _words(*texts: object) -> frozenset[str]:
    tokens = {token.text for text in texts for token in sql_text.all_tokens(str(text))}
    return frozenset(token.strip("`").replace("``", "`").lower() for token in tokens)


def note(call: UserCall, values: Iterable[Value], scope: Relation) -> None:
    """The inputs of a column with many were noted when it was computed."""
    for value in values:
        for link in value.inputs if len(value.inputs) <= _FEW_INPUTS or not value.formulas else ():
            read = None if link.possible else scope.reads.get(link.source)
            if read and read.dataset.domain is not Domain.MEMORY:
                call.named[read.dataset.name, (link.column, *link.path)] = None


def note_left_out(call: UserCall, scope: Relation, output: Sequence[Attribute]) -> None:
    """`* EXCEPT (fax)` fails without the column, though no plan shows that it is named."""
    if call.operation not in LISTS_COLUMNS:
        return
    texts = (given for given in (call.sql, *call.columns) if isinstance(given, str))
    paths = [path for text in texts for path in _left_out(text)]
    kept = {column.id for column in output} if paths else ()
    for id, value in scope.values.items() if paths else ():
        names = [one.column for one in value.formulas] or [link.column for link in value.inputs]
        for path in (path for path in paths if id not in kept):
            # What comes before the column is its table, and what comes after it are struct fields.
            for at in (at for at, part in enumerate(path) if part in map(str.lower, names)):
                note(call, [reduce(Value.field, path[at + 1 :], value)], scope)


@lru_cache(maxsize=64)
def _left_out(text: str) -> list[list[str]]:
    lists = _LEFT_OUT.findall(sql_text.bare(text)) if "*" in text or "|>" in text else ()
    return [naming.split(path.lower()) for listed in lists for path in re.findall(DOTTED, listed)]


def note_positions(scope: Relation, values: Sequence[Value]) -> None:
    """A CSV reader with a schema of its own needs each column before the last one that it uses."""
    for key, read in scope.reads.items():
        files, names = read.dataset.files, [column.name for column in read.dataset.columns]
        if files and files.format == "csv" and not files.by_header:
            used = {link.column for value in values for link in value.inputs if link.source == key}
            counted = counted_past(names, used, files.is_strict)
            read.call.named |= {(read.dataset.name, (name,)): None for name in counted}


def unused(calls: Sequence[UserCall], used: Iterable[tuple[str, Input]]) -> list[Named]:
    """What the calls name, but for that which is among the `used` inputs of each dataset."""
    whole: set[tuple[str, Path]] = set()
    touched: set[tuple[str, Path]] = set()
    for dataset, link in used:
        path = link.column, *link.path
        touched.update((dataset, path[:length]) for length in range(1, len(path) + 1))
        whole.update([(dataset, path)] * (link.shape is not Shape.SHELL))
    found: dict[tuple[str, Path], Named] = {}
    for at, call in enumerate(calls):
        for dataset, path in (key for key in call.named if key not in touched and key not in found):
            if whole.isdisjoint((dataset, path[:length]) for length in range(1, len(path))):
                found[dataset, path] = Named(dataset, path[0], path[1:], at)
    outer = {(dataset, path[:length]) for dataset, path in found for length in range(1, len(path))}
    return [one for key, one in found.items() if key not in outer]
