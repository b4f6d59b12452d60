"""SQL commands on Spark Connect.

A command leaves no plan behind there, and explaining some commands runs them. So `syntax` takes its
text apart, and the server explains only the queries in it.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from itertools import repeat

from spark_lineage import naming
from spark_lineage.capture import calls, catalogs, views, worker
from spark_lineage.capture.connect import merges, syntax, temp_views
from spark_lineage.capture.connect.syntax import Alteration, Definition, Insertion, Modification
from spark_lineage.capture.frames import Frame
from spark_lineage.capture.sql_call import SqlCall
from spark_lineage.model import Action, Column, Dataset, Domain, Origin, Subtype
from spark_lineage.plan import commands, effects, versions
from spark_lineage.plan.effects import Effect, Mode, Storage, WriteFacts
from spark_lineage.plan.evaluation import typed_after
from spark_lineage.plan.events import Change
from spark_lineage.plan.operators import Evaluation
from spark_lineage.plan.sql_tokens import Unrecognized
from spark_lineage.plan.values import UserCall, Value

_Later = Callable[[], Iterator[Change]]
"""Gives the changes of one part of a command, once it has run."""


@dataclass
class RemoteCommand:
    """Made before its statement runs, which may replace what it reads or drop what it names."""

    statement: SqlCall
    call: UserCall
    parents: tuple[Frame, ...]
    records_lineage: bool
    records_ddl: bool

    def __post_init__(self) -> None:
        self._spark = self.statement.spark
        self._parts: list[_Later] | None
        try:
            parsed = syntax.parse(self.statement.tokens)
        except Unrecognized:
            self._parts = None
            return
        self._parts = [later for part in parsed if (later := self._prepare(part))]

    def changes(self) -> list[Change]:
        if self._parts is None:
            raise Unrecognized
        return [change for later in self._parts for change in later()]

    def _prepare(self, part: syntax.Parsed) -> _Later | None:
        """Starts on what must be asked before the statement runs, or can be asked while it runs."""
        if isinstance(part, Modification):
            return partial(self._modified, part) if self.records_lineage else None
        if isinstance(part, Insertion):
            if not self.records_lineage:
                return None
            query = worker.submit(partial(self._query, part.query))
            return partial(self._inserted, part, query, worker.submit(partial(self._insertion, part)))
        is_view = self._is_known_view(part.name) or (isinstance(part, Definition) and part.is_temporary)
        if not (is_view or self.records_ddl):
            return None
        if isinstance(part, Alteration):
            before = worker.submit(partial(self._before, part, is_view))
            worker.flush()
            return partial(self._altered, part, before)
        is_view = is_view and (part.is_temporary or part.mode is Mode.OVERWRITE)
        if not part.query or not (is_view or self.records_lineage):
            return partial(self._defined, part)
        query = worker.submit(partial(self._query, part.query, part.columns if is_view else ()))
        if part.mode is not Mode.NEW:
            worker.flush()
        return partial(self._filled, part, query, is_view)

    def _is_known_view(self, name: list[str]) -> bool:
        may_be = len(name) == 1 or _is_global(name)
        return may_be and views.find(self._spark, name[-1], _is_global(name)) is not None

    def _query(self, text: str, names: Sequence[str] = ()) -> Frame:
        if not self.statement.is_complete:
            raise Unrecognized
        df, query = self.statement.dataframe(text), temp_views.Query(self.call, None)
        query.take_over(calls.attach(df.toDF(*names) if names else df, self.call, self.parents))
        return query

    def _modified(self, part: Modification) -> Iterator[Change]:
        yield merges.of_statement(self.statement, part, self.call, self.parents)

    def _insertion(self, part: Insertion) -> tuple[Dataset, Effect]:
        """Where an INSERT writes, and what it does there."""
        lookup, mode = catalogs.of(self._spark), part.mode
        if part.table:
            if lookup.is_temporary(part.table):
                raise Unrecognized  # The server does not say which table is behind the view.
            target, storage = lookup.table(part.table), partial(lookup.storage, part.table)
            if "branch" in part.options:
                target = target._replace(version=versions.branch(part.options["branch"]))
        else:
            target, storage = lookup.files(path := str(part.directory)), partial(Storage, part.format)
            mode = Mode.OVERWRITE_SOME if naming.is_partition(path) else mode
        return target, effects.of(WriteFacts(mode, None, part.options, storage, lookup.setting))

    def _inserted(
        self, part: Insertion, asked: Future[Frame], planned: Future[tuple[Dataset, Effect]]
    ) -> Iterator[Change]:
        (target, effect), query = planned.result(), asked.result()
        if not part.table:
            target = target._replace(columns=query.columns)
        elif len(query.columns) > len(set(_into(part, target, query)).intersection(target.columns)):
            # The statement has added columns.
            target = catalogs.of(self._spark).table(part.table)._replace(version=target.version)
        change = _written(effect, target, query, into := _into(part, target, query), part.is_by_name)
        for old, new in zip(query.columns, into, strict=False) if part.columns else ():
            if _has_reordered_elements(old, new):
                change.columns = [(n, _blurred(v) if n == new.name else v) for n, v in change.columns]
        if fixed := {name.lower() for name in part.fixed}:
            given = typed_after("partition", self.call, change.relation)
            change.columns = [(n, given if n.lower() in fixed else value) for n, value in change.columns]
        yield change

    def _defined(self, part: Definition) -> Iterator[Change]:
        """A table or view without a query, or whose query we do not follow."""
        lookup = catalogs.of(self._spark)
        if part.is_temporary:
            views.define(self._spark, part.name[-1], None, _is_global(part.name))
        elif part.clone_of and self.records_lineage:
            source, target = (
                lookup.table(part.clone_of)._replace(version=part.version),
                lookup.table(part.name),
            )
            yield commands.cloned(Evaluation(self.call), source, target)
        elif part.mode is not Mode.OVERWRITE and self.records_ddl:
            yield Change(Action.CREATE, lookup.table(part.name))

    def _filled(self, part: Definition, asked: Future[Frame], is_view: bool) -> Iterator[Change]:
        lookup = catalogs.of(self._spark)
        if is_view or (part.mode is Mode.OVERWRITE and lookup.is_temporary(part.name)):
            # Forgotten first: if the new query cannot be read, the old one must not stand for it.
            views.define(self._spark, part.name[-1], None, _is_global(part.name))
            views.define(self._spark, part.name[-1], asked.result(), _is_global(part.name))
            return
        query, target = asked.result(), lookup.table(part.name)
        into = target.columns if part.domain is Domain.VIEW else query.columns
        yield _written(effects.of(WriteFacts(part.mode, part.domain, part.options)), target, query, into)

    def _before(self, part: Alteration, is_view: bool) -> Dataset | None:
        """What is about to be altered. None for a temporary view."""
        lookup = catalogs.of(self._spark)
        # Describing what is not there, as before a DROP ... IF EXISTS, would log an error.
        may_be_view = len(part.name) > 1 or self._spark.catalog.tableExists(naming.join(part.name))
        if is_view or (may_be_view and lookup.is_temporary(part.name)):
            return None
        return lookup.table(part.name) if part.keeps_columns else lookup.by_name(part.name, part.domain)

    def _altered(self, part: Alteration, asked: Future[Dataset | None]) -> Iterator[Change]:
        lookup, before = catalogs.of(self._spark), asked.result()
        if before is None and part.action is Action.RENAME:
            views.rename(self._spark, part.name[-1], part.new_name[-1], _is_global(part.name))
            temp_views.note_rename(self._spark, part.name[-1], part.new_name[-1])
        elif before is None:
            views.define(self._spark, part.name[-1], None, _is_global(part.name))
        elif part.action is Action.DROP:
            yield Change(Action.DROP, before)
        elif part.action is Action.RENAME:
            old = lookup.full_name(part.name)
            yield commands.renamed(before, lookup.table([*old[: -len(part.new_name)], *part.new_name]))
        elif part.action is Action.OVERWRITE:
            facts = WriteFacts(
                Mode.TRUNCATE, None, {}, partial(lookup.storage, part.name), lookup.setting
            )
            yield from commands.truncated(lookup.table(part.name), facts)
        elif part.keeps_columns:
            yield from commands.columns_replaced(before.columns, lookup.table(part.name))
        else:
            table, new_name = lookup.table(part.name), "".join(part.new_name)
            yield from (
                commands.column_change(part.action, table, path, new_name) for path in part.columns
            )


def _is_global(name: list[str]) -> bool:
    return len(name) == 2 and name[0].lower() == "global_temp"


def _into(part: Insertion, target: Dataset, query: Frame) -> list[Column]:
    """The columns that an INSERT's query fills, in the query's order."""
    by_name, fixed = {c.name.lower(): c for c in target.columns}, [name.lower() for name in part.fixed]
    names = [column.name for column in query.columns] if part.is_by_name else part.columns
    if not names:
        return [column for column in target.columns if column.name.lower() not in fixed]
    return [by_name.get(name.lower(), Column(name)) for name in names]


def _has_reordered_elements(old: Column, new: Column, is_element: bool = False) -> bool:
    """With a list of columns, only some Sparks match the fields in an array or map by name."""
    is_element |= not old.type.startswith("struct")
    before, after = ([field.name.lower() for field in one.fields] for one in (old, new))
    if is_element and before != after and sorted(before) == sorted(after):
        return True
    return any(map(_has_reordered_elements, old.fields, new.fields, repeat(is_element)))


def _blurred(value: Value) -> Value:
    note = "the server may match the fields of its elements by name or by position"
    return value.used(Subtype.TRANSFORMATION).marked(Origin.UNKNOWN, note)


def _written(
    effect: Effect, target: Dataset, query: Frame, into: Sequence[Column], by_name: bool = False
) -> Change:
    change = commands.write(effect, target, query.resolve(), query.output, query.columns, into, by_name)
    return commands.with_constants(change)
