"""Stands in for `DeltaTable` and `mergeInto`, so that neither needs a jar."""

from functools import partial
from typing import Any, NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_lineage import naming
from spark_lineage.capture import calls
from spark_lineage.capture.connect import merges
from spark_lineage.capture.connect.syntax import Rows
from spark_lineage.capture.recording import Recording
from spark_lineage.dryrun.sandbox import gate, rules, session, tables, trial

Given = Column | str | None
Assignments = dict[str, Column | str] | None  # None takes every column of the source


class Clause(NamedTuple):
    rows: Rows
    condition: Given
    assignments: Assignments


def _column(given: Column | str) -> Column:
    return F.expr(given) if isinstance(given, str) else given


class Merge:
    """Has the methods of Delta's builder. Those of Spark's own are in `_When`."""

    def __init__(self, table: "DeltaTable", source: Any = None, on: Column | str = "true") -> None:
        self._table, self._source, self._on = table, source, on
        self._clauses: list[Clause] = []
        self._evolves = False

    def _add(self, rows: Rows, condition: Given, assignments: Assignments) -> "Merge":
        self._clauses.append(Clause(rows, condition, assignments))
        return self

    def whenMatchedUpdate(self, condition: Given = None, set: Assignments = None) -> "Merge":
        return self._add(Rows.MATCHED, condition, set)

    def whenMatchedDelete(self, condition: Column | str = "true") -> "Merge":
        return self._add(Rows.MATCHED, condition, {})

    def whenNotMatchedInsert(self, condition: Given = None, values: Assignments = None) -> "Merge":
        return self._add(Rows.SOURCE, condition, values)

    def whenNotMatchedBySourceUpdate(self, condition: Given = None, set: Assignments = None) -> "Merge":
        return self._add(Rows.TARGET, condition, set)

    def whenNotMatchedBySourceDelete(self, condition: Column | str = "true") -> "Merge":
        return self._add(Rows.TARGET, condition, {})

    whenMatchedUpdateAll, whenNotMatchedInsertAll = whenMatchedUpdate, whenNotMatchedInsert

    def whenMatched(self, condition: Column | str = "true") -> "_When":
        return _When(partial(self._add, Rows.MATCHED, condition))

    def whenNotMatched(self, condition: Column | str = "true") -> "_When":
        return _When(partial(self._add, Rows.SOURCE, condition))

    def whenNotMatchedBySource(self, condition: Column | str = "true") -> "_When":
        return _When(partial(self._add, Rows.TARGET, condition))

    def withSchemaEvolution(self) -> "Merge":
        self._evolves = True
        return self

    def execute(self) -> None:
        tables.written.clear()
        table, target, source = (
            tables.catalog().table(self._table.parts),
            self._table.toDF(),
            self._source,
        )
        joined = target if source is None else target.join(source, _column(self._on))
        frames = {Rows.MATCHED: joined, Rows.SOURCE: source, Rows.TARGET: target}
        found = [merges.clause_of(table, joined, source, merges.Action(None, {}))]
        for rows, condition, given in self._clauses:
            sets = given and {name: _column(value) for name, value in given.items()}
            action = merges.Action(None if condition is None else _column(condition), sets)
            found.append(clause := merges.clause_of(table, frames[rows], source, action))
            takes_all = given is None and not self._evolves
            rules.check_assigned(table, clause[0], clause[1]._jdf, takes_all=takes_all)
        call = calls.user_call("merge")
        call.parents = [calls.adopted(df).call for _, df in found]
        Recording(
            call, calls.current_run(), session.current(), lambda: [merges.change_of(table, found, call)]
        ).succeeded()

    merge = execute


class _When:
    def __init__(self, add: Any) -> None:
        self.update = self.insert = add
        self.updateAll = self.insertAll = partial(add, None)
        self.delete = partial(add, {})


class DeltaTable:
    def __init__(self, parts: list[str], alias: str = "") -> None:
        tables.catalog().table(parts)
        self.parts, self._alias = parts, alias

    @classmethod
    def forPath(cls, sparkSession: Any, path: str, hadoopConf: Any = None) -> "DeltaTable":
        return cls(["delta", tables.catalog().files(path).name])

    @classmethod
    def forName(cls, sparkSession: Any, tableOrViewName: str) -> "DeltaTable":
        return cls(naming.split(tableOrViewName))

    @classmethod
    def isDeltaTable(cls, sparkSession: Any, identifier: str) -> bool:
        return tables.catalog().exists(identifier)

    def alias(self, aliasName: str) -> "DeltaTable":
        return DeltaTable(self.parts, aliasName)

    def toDF(self) -> Any:
        df = session.current().table(naming.join(self.parts))
        return df.alias(self._alias) if self._alias else df

    def merge(self, source: Any, condition: Column | str) -> Merge:
        return Merge(self, source, condition)

    def update(self, condition: Given = None, set: Assignments = None) -> None:
        Merge(self).whenNotMatchedBySourceUpdate(condition, set).execute()

    def delete(self, condition: Column | str = "true") -> None:
        self.update(condition, {})

    def vacuum(self, *arguments: Any, **named: Any) -> gate.Nothing:
        return gate.Nothing()

    optimize = generate = upgradeTableProtocol = vacuum

    def __getattr__(self, name: str) -> Any:
        trial.current().stop(f"a dry run has no stand-in for DeltaTable.{name}")

    @classmethod
    def create(cls, *arguments: Any) -> Any:
        trial.current().stop("a dry run has no stand-in for Delta's table builder")

    createIfNotExists = replace = createOrReplace = convertToDelta = create


def merge_into(df: Any, table: str, condition: Column) -> Merge:
    return Merge(DeltaTable(naming.split(table)), df, condition)
