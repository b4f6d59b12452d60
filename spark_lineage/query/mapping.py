"""The source-to-target sheet: a row for each column of a dataset and each source that it comes from."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from math import inf
from typing import NamedTuple

from spark_lineage import naming
from spark_lineage.errors import ArgumentError
from spark_lineage.index.content import Content
from spark_lineage.index.records import fields
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Derivation, Input, Origin, Subtype
from spark_lineage.query.answer import Answer, on_masks
from spark_lineage.query.branches import labels_of, steps_for
from spark_lineage.query.flow import Flow, LinkedWrite, asking
from spark_lineage.query.names import column_name, find_dataset, some
from spark_lineage.query.reach import RAW
from spark_lineage.query.tags import places
from spark_lineage.walk import bottom_up

_GAPS = ("UNKNOWN", "OPAQUE", "POSSIBLE")
# Of several ways from one source, the first of these is shown.
_SUBTYPES = [*_GAPS, "AGGREGATION", "TRANSFORMATION", "IDENTITY", *Subtype, "ROW_COUNT", "CONSTANT"]


class MappingRow(NamedTuple):
    target: str
    target_column: str
    target_type: str
    source: str | None  # None for a constant
    source_column: str | None  # with its struct fields, dotted; None if it may be any
    source_type: str | None
    subtype: str  # over the whole way; or CONSTANT, ROW_COUNT, POSSIBLE, OPAQUE or UNKNOWN
    formula: str = ""  # those on the way, from the source's end
    conditions: str = ""  # the filters, joins and groupings on the way
    tags: str = ""  # that the target column holds
    job: str | None = None  # that wrote the target column
    file: str | None = None
    line: int | None = None
    commit: str | None = None
    tool: str | None = None  # that reported the job, if we did not track it


class _Made(NamedTuple):
    """One column of one write."""

    write: LinkedWrite
    column: str
    distance: float  # how many datasets further back the sheet goes


class _Way(NamedTuple):
    """How one source reaches a column."""

    source: str | None
    input: Input | None
    origin: Origin


_Passed = frozenset[tuple[_Made, Input | None]]
"""The columns that a way passes through, each with the input by which it enters."""

_Ways = dict[_Way, _Passed]


def mapping_of(
    index: Index,
    names: Sequence[str] = (),
    distance: int | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> Answer[MappingRow]:
    """See `spl.mapping`."""
    if distance is not None and (type(distance) is not int or distance < 1):
        raise ArgumentError(f"distance must be 1 or more, or None, not {distance!r}")
    contents = list(dict.fromkeys(find_dataset(index, name) for name in names)) or index.contents()
    written = {content.name: content for content in contents if index.live(content)}
    askers = (asking(content, content.all_columns) for content in written.values())
    readers = {write.event.id: write for write in Flow(askers, index).targets}
    sheet, rows = _Sheet(index), list[MappingRow]()
    for done, (name, content) in enumerate(written.items(), 1):
        rows += sheet.rows(content, readers[name], distance or inf)
        if progress:
            progress("Mapping", done, len(written))
    gaps = {column_name(r.target, (r.target_column,)): None for r in rows if r.subtype in _GAPS}
    unwritten = [content.name for content in contents if names and content.name not in written]
    return Answer(
        rows,
        [*index.problems, *[f"The sources of {some(gaps, 'and')} are not exactly known."] * bool(gaps)],
        [
            *[f"No recorded job writes {some(unwritten)}."] * bool(unwritten),
            *on_masks(text for row in rows for text in (row.formula, row.conditions)),
        ],
    )


class _Sheet:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._ways: dict[_Made, _Ways] = {}
        self._types: dict[tuple[str, str], str] = {}
        self._derivations, self._conditions = cache(_derivations), cache(self._conditions_of)
        self._labels = cache(lambda write: labels_of(write.event))
        self._steps, self._is_scratch = cache(self._steps_of), cache(LinkedWrite.reads_scratch)
        self._learn_types = cache(self._learn_types_of)
        self._tags: dict[tuple[str, str], set[str]] = defaultdict(set)
        for place in places(index, None):
            if place.status in ("ACTIVE", "EARLIER_OBJECT"):
                state = "" if place.state == RAW else f" ({place.state})"
                self._tags[place.dataset, place.column].add(place.tag + state)

    def rows(self, content: Content, reader: LinkedWrite, distance: float) -> Iterator[MappingRow]:
        for column in content.all_columns:
            blank = MappingRow(content.name, column.name, column.type, None, None, None, "UNKNOWN")
            blank = blank._replace(tags="; ".join(sorted(self._tags.get(blank[:2], ()))))
            found: dict[object, MappingRow] = {}
            for write, key in reversed(reader.makers(0, column.name)):
                for row in self._rows_of(_Made(write, key, distance), blank):
                    found.setdefault((row.source, row.source_column, row.job), row)
            yield from found.values() or [blank]

    def _rows_of(self, made: _Made, blank: MappingRow) -> Iterator[MappingRow]:
        for each in bottom_up([made], self._unknown_before):
            if each not in self._ways:
                self._ways[each] = self._ways_into(each)
        by_source: dict[tuple[str | None, str | None], _Ways] = defaultdict(dict)
        for way, passed in self._ways[made].items():
            field = ".".join([way.input.column, *way.input.path]) if way.input else None
            by_source[way.source, field][way] = passed
        event = made.write.event
        blank = blank._replace(
            job=event.job, commit=dict(event.checkout).get("commit"), tool=event.tool or None
        )
        for (source, field), ways in by_source.items():
            on_way = self._steps_on(frozenset().union(*ways.values()))
            site = event.site(event.steps[on_way[made][-1]]) if on_way[made] else event.call(-1).site
            conditions = (
                text if write is made.write else f"{write.name}: {text}"
                for write in dict.fromkeys(each.write for each in on_way)
                for text in self._conditions(write)
            )
            yield blank._replace(
                source=source,
                source_column=field,
                source_type=self._types.get((source, field.lower())) if source and field else None,
                subtype=min(map(_subtype, ways), key=_SUBTYPES.index),
                formula=self._formula(on_way),
                file=site and site.file,
                line=site and site.line,
                conditions="; ".join(dict.fromkeys(conditions)),
            )

    def _unknown_before(self, made: _Made) -> Iterator[_Made]:
        for one in () if made in self._ways else self._derivations(made.write).get(made.column, ()):
            yield from (earlier for input in one.inputs for earlier in self._makers(made, input))

    def _makers(self, made: _Made, input: Input) -> list[_Made]:
        write = made.write
        distance = made.distance - (not self._is_scratch(write, input.source))
        found = write.makers(input.source, input.column) if distance else []
        return [_Made(earlier, column, distance) for earlier, column in found]

    def _ways_into(self, made: _Made) -> _Ways:
        write, found = made.write, defaultdict[_Way, _Passed](frozenset)
        for way, input, passed in self._each_way(made):
            found[way] |= passed | {(made, input)}
        self._learn_types(write)
        # A constant that is mixed with columns is no source.
        known = {way: passed for way, passed in found.items() if way.source or _subtype(way) in _GAPS}
        return known or dict(found)

    def _each_way(self, made: _Made) -> Iterator[tuple[_Way, Input | None, _Passed]]:
        sources, nothing = made.write.sources, _Passed()
        for one in self._derivations(made.write).get(made.column, ()):
            if one.is_lost and sources:
                yield from ((_Way(source.name, None, one.origin), None, nothing) for source in sources)
            elif one.is_lost or not one.inputs:
                yield _Way(None, None, one.origin), None, nothing
            for input in one.inputs:
                if not (makers := self._makers(made, input)):
                    yield (
                        _Way(sources[input.source].name, input._replace(source=0), one.origin),
                        input,
                        nothing,
                    )
                for way, passed in (pair for maker in makers for pair in self._ways[maker].items()):
                    gap = one.origin if one.origin is not Origin.COLUMNS else way.origin
                    origin = Origin.of([way.origin, gap])
                    for through in input.through([way.input]) if way.input else [None]:
                        yield _Way(way.source, through, origin), input, passed

    def _learn_types_of(self, write: LinkedWrite) -> None:
        for source in write.sources:
            for path, field in fields(source.columns):
                if field.type:
                    self._types.setdefault((source.name, ".".join(path).lower()), field.type)

    def _steps_on(self, passed: _Passed) -> dict[_Made, list[int]]:
        """The steps of each column on a way, in the order in which they ran."""
        entered: dict[_Made, set[Input | None]] = defaultdict(set)
        for each, input in passed:
            entered[each].add(input)
        in_order = sorted(entered, key=lambda each: (each.write.place(), each.column))
        return {each: self._steps(*each[:2], frozenset(entered[each])) for each in in_order}

    def _steps_of(self, write: LinkedWrite, column: str, entered: frozenset[Input | None]) -> list[int]:
        inputs = [] if None in entered else list(filter(None, entered))
        derivations = self._derivations(write).get(column, ())
        return sorted({at for one in derivations for at in steps_for(write.event, one, inputs)})

    def _formula(self, on_way: dict[_Made, list[int]]) -> str:
        formulas: dict[tuple[str, str, str], None] = {}
        for (write, column, _), steps in on_way.items():
            last = {at for one in self._derivations(write).get(column, ()) for at in one.steps}
            heads = [at for at in steps if at in last]
            for at in steps:
                step, label = write.event.steps[at], self._labels(write)[at]
                if not label and at in heads and len(heads) > 1:
                    label = f"alternative {heads.index(at) + 1}"
                formulas[label, naming.join([step.column or column]), step.expression] = None
        return "; ".join(
            _labelled(label, f"{name} = {text}" if len(formulas) > 1 else text)
            for label, name, text in formulas
        )

    def _conditions_of(self, write: LinkedWrite) -> list[str]:
        """Where a tool has reported no formula, each column and its use stand for it."""
        found: list[str] = []
        steps, labels = write.event.steps, self._labels(write)
        for one in write.event.rows:
            formulas = [_labelled(labels[at], steps[at].expression) for at in one.steps]
            uses = [
                f"{input.subtype} {naming.join([input.column, *input.path])}" for input in one.inputs
            ]
            found += formulas or uses or [f"{one.origin}: {one.note}"]
        return found


def _derivations(write: LinkedWrite) -> dict[str, list[Derivation]]:
    found = defaultdict(list)
    for one in write.event.columns:
        found[one.column].append(one)
    return found


def _labelled(label: str, text: str) -> str:
    return f"[{label}] {text}" if label else text


def _subtype(way: _Way) -> str:
    if way.input and way.input.possible:
        return "POSSIBLE"
    is_plain = way.input and way.origin is Origin.COLUMNS
    return str(way.input.column_subtype) if way.input and is_plain else way.origin.upper()
