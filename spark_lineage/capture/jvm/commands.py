"""What each of Spark's, Hive's and Delta's commands changed, read from its plan after it has run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

from spark_lineage import naming
from spark_lineage.capture import catalogs, jvm, views
from spark_lineage.capture.frames import Frame
from spark_lineage.capture.jvm import datasets
from spark_lineage.capture.jvm.frames import JvmFrame, Reading
from spark_lineage.model import Action, Column, Dataset, Domain, Kind
from spark_lineage.plan import commands
from spark_lineage.plan.commands import Clause
from spark_lineage.plan.events import Change
from spark_lineage.plan.operators import Evaluation
from spark_lineage.plan.rules import Rules
from spark_lineage.plan.tree import Node
from spark_lineage.plan.values import UserCall

Rule = Callable[["Command", Any], Iterator[Change]]
WRITES: Rules[Rule] = Rules()
DDL: Rules[Rule] = Rules()


@dataclass
class Command:
    spark: Any
    frame: Frame
    lineage: bool = True
    ddl: bool = True

    @staticmethod
    def is_in(plan: Any) -> bool:
        kind = plan.productPrefix()
        first = plan.children().head().productPrefix() if kind == "Union" else kind
        return bool(first == "CommandResult")

    def changes(self) -> list[Change]:
        from spark_lineage.capture.jvm import ddl  # noqa: F401  (it registers its rules)

        found: list[Change] = []
        plans = [self.frame.plan]
        with datasets.active(self.session):
            while plans:
                plan = plans.pop(0)
                kind = plan.productPrefix()
                if kind == "CommandResult":
                    plans.append(plan.commandLogicalPlan())
                elif kind == "Union":  # FROM ... INSERT ... INSERT
                    plans += jvm.items(plan.children())
                elif kind in WRITES and self.lineage:
                    found += WRITES[kind](self, plan)
                elif kind in DDL:
                    found += [change for change in DDL[kind](self, plan) if self.ddl]
        return found

    @property
    def session(self) -> Any:
        return jvm.session(self.spark)

    def table(self, parts: Sequence[str]) -> Dataset:
        return catalogs.of(self.spark).table(parts)

    def written(
        self, action: Action, kind: Kind, target: Dataset, query: Any, names: Sequence[str] | None = None
    ) -> Change:
        """The query's columns go, by position, to `names` or else to the target's."""
        output, columns = jvm.typed_output(query)
        target = target._replace(columns=target.columns or columns)
        by_name = {column.name.lower(): column for column in target.columns}
        into = target.columns if names is None else [by_name.get(n.lower(), Column(n)) for n in names]
        parents = self.frame.call.parents
        relation = replace(self.frame, plan=query, relation=None).resolve()
        self.frame.call.parents = list(dict.fromkeys([*parents, *self.frame.call.parents]))
        return commands.write(action, kind, target, relation, output, columns, into)

    def modified(
        self, target: Any, source: Any, on: Any, clauses: Callable[[Reading], list[Clause]]
    ) -> Change:
        reading = Reading(replace(self.frame, plan=None))
        plans = reading.plans
        rows = plans.node(target, 2, output=True)
        if source is not None:
            sides = [rows, plans.node(source, 2, output=True)]
            rows = Node("Join", sides, keys=[plans.expressions.formula(on)])
        found = clauses(reading)
        plans.finish()
        word = "WHERE" if source is None else "WHEN"
        return commands.modify(reading.evaluation(), self.target(target), rows, found, word)

    def target(self, relation: Any) -> Dataset:
        """With the columns that it has now, which the command may have added to."""
        dataset = datasets.target(relation)
        is_in_catalog = dataset.domain is Domain.TABLE and not naming.is_path(dataset.name)
        return self.table(naming.split(dataset.name)) if is_in_catalog else dataset

    def view(self, name: str, query: Any, is_global: bool = False) -> None:
        call = UserCall(self.frame.call.operation, self.frame.call.args, self.frame.call.site)
        frame = JvmFrame(call, query, self.frame.parents, self.frame.run)
        views.define(self.spark, name, frame if self.lineage else None, is_global)


def parts_of(identifier: Any) -> list[str]:
    return naming.split(identifier.quotedString())


def v2_parts(resolved: Any) -> list[str]:
    if "identifier" not in jvm.methods(resolved, resolved.productPrefix()):  # Spark 3.3
        return [resolved.catalog().name(), *jvm.texts(resolved.nameParts())]
    identifier = resolved.identifier()
    return [resolved.catalog().name(), *identifier.namespace(), identifier.name()]


def _column_names(plan: Any) -> list[str]:
    return jvm.texts(plan.outputColumnNames())


def _own_names(query: Any) -> list[str]:
    return [column.name for column in jvm.output(query)]


@WRITES.add("CreateDataSourceTableAsSelectCommand")
@WRITES.add("CreateHiveTableAsSelectCommand", "OptimizedCreateHiveTableAsSelectCommand")
def _create_as(command: Command, plan: Any) -> Iterator[Change]:
    description = plan.tableDesc() if "Hive" in plan.productPrefix() else plan.table()
    target = command.table(parts_of(description.identifier()))
    yield command.written(Action.CREATE, Kind.CTAS, target, plan.query(), _column_names(plan))


@WRITES.add("CreateTableAsSelect", "ReplaceTableAsSelect")
def _create_v2_as(command: Command, plan: Any) -> Iterator[Change]:
    target, query = command.table(v2_parts(plan.name())), plan.query()
    yield command.written(Action.CREATE, Kind.CTAS, target, query, _own_names(query))


@WRITES.add("InsertIntoHadoopFsRelationCommand")
def _insert_files(command: Command, plan: Any) -> Iterator[Change]:
    if table := jvm.optional(plan.catalogTable()):
        target = datasets.with_columns(table)
    else:
        target = catalogs.of(command.spark).files(plan.outputPath().toString())
    if (mode := plan.mode().name()) != "Ignore":
        whole = mode == "Overwrite" and plan.staticPartitions().isEmpty()
        action = Action.OVERWRITE if whole and not plan.dynamicPartitionOverwrite() else Action.APPEND
        yield command.written(action, Kind.DML, target, plan.query(), _column_names(plan))


@WRITES.add("InsertIntoHiveTable")
def _insert_hive(command: Command, plan: Any) -> Iterator[Change]:
    target = datasets.with_columns(plan.table())
    action = Action.OVERWRITE if plan.overwrite() and plan.partition().isEmpty() else Action.APPEND
    change = command.written(action, Kind.DML, target, plan.query(), _column_names(plan))
    yield commands.with_constants(change)  # Hive leaves static partition values out of the query.


@WRITES.add("InsertIntoDataSourceCommand")
def _insert_source(command: Command, plan: Any) -> Iterator[Change]:
    action = Action.OVERWRITE if plan.overwrite() else Action.APPEND
    yield command.written(action, Kind.DML, datasets.target(plan.logicalRelation()), plan.query())


@WRITES.add("InsertIntoDataSourceDirCommand", "InsertIntoHiveDirCommand")
def _insert_directory(command: Command, plan: Any) -> Iterator[Change]:
    path = unquote(plan.storage().locationUri().get().toString())
    action = Action.APPEND if naming.is_partition(path) else Action.OVERWRITE
    yield command.written(action, Kind.DML, catalogs.of(command.spark).files(path), plan.query())


@WRITES.add("AppendData", "OverwriteByExpression")
@WRITES.add("OverwritePartitionsDynamic", "DeltaDynamicPartitionOverwriteCommand")
def _insert_v2(command: Command, plan: Any) -> Iterator[Change]:
    kind, query = plan.productPrefix(), plan.query()
    whole = kind == "OverwriteByExpression" and plan.deleteExpr().toString() == "true"
    whole |= "Dynamic" in kind and not len(plan.table().table().partitioning())
    action = Action.OVERWRITE if whole else Action.APPEND
    names = _own_names(query) if plan.isByName() else None
    yield command.written(action, Kind.DML, command.target(plan.table()), query, names)


@WRITES.add("LoadDataCommand")
def _load(command: Command, plan: Any) -> Iterator[Change]:
    target, path = command.table(parts_of(plan.table())), plan.path()
    path = path if plan.isLocal() else datasets.qualified(command.session, path)
    whole = plan.isOverwrite() and not plan.partition().isDefined()
    files = Dataset(naming.path_name(path), Domain.STAGE)
    action = Action.OVERWRITE if whole else Action.APPEND
    run = Evaluation(command.frame.call)
    yield commands.moved(run, action, files, target, "LOAD DATA moves files unread")


@DDL.add("CreateViewCommand", "AlterViewAsCommand")
def _create_view(command: Command, plan: Any) -> Iterator[Change]:
    creates, parts = plan.productPrefix() == "CreateViewCommand", parts_of(plan.name())
    query = plan.plan() if creates else plan.query()
    view_type = plan.viewType().toString() if creates else ""
    catalog = command.session.sessionState().catalog()
    if "Temp" in view_type or (not creates and catalog.isTempView(plan.name())):
        command.view(parts[-1], query, "Global" in view_type or parts[0] == "global_temp")
    elif command.lineage:
        target = datasets.with_columns(catalog.getTableMetadata(plan.name()))
        action = Action.CREATE if creates else Action.OVERWRITE
        yield command.written(action, Kind.CREATE_VIEW, target, query)


@DDL.add("CacheTableAsSelect")
def _cache_as(command: Command, plan: Any) -> Iterator[Change]:
    command.view(str(plan.tempViewName()), plan.plan())
    yield from ()


@WRITES.add("CreateDeltaTableCommand")
def _clone(command: Command, plan: Any) -> Iterator[Change]:
    target, source = command.table(parts_of(plan.table().identifier())), plan.query().get().sourceTable()
    original = datasets.delta_table(source.catalogTable(), source.dataPath())
    yield commands.cloned(Evaluation(command.frame.call), original, target)


@WRITES.add("ReplaceData", "WriteDelta")
def _rewrite_rows(command: Command, plan: Any) -> Iterator[Change]:
    """Spark turns MERGE, UPDATE and DELETE on Iceberg into a query that gives the new rows."""
    reading, query = Reading(replace(command.frame, plan=None)), plan.query()
    rows = reading.plans.node(query, 2, output=True)
    reading.plans.finish()
    yield commands.rewritten(reading.evaluation(), command.target(plan.originalTable()), rows)


@WRITES.add("DeleteFromTable", "DeleteCommand", "UpdateCommand")
def _update(command: Command, plan: Any) -> Iterator[Change]:
    kind = plan.productPrefix()
    target = plan.table() if kind == "DeleteFromTable" else plan.target()
    condition = plan.condition() if kind == "DeleteFromTable" else jvm.optional(plan.condition())

    def clauses(reading: Reading) -> list[Clause]:
        read = reading.plans.expressions
        new = read.each(plan.updateExpressions()) if kind == "UpdateCommand" else []
        assignments = [
            ([column.name], value) for column, value in zip(jvm.output(target), new, strict=False)
        ]
        return [Clause(condition and read.formula(condition), assignments)]

    yield command.modified(target, None, None, clauses)


@WRITES.add("MergeIntoCommand", "DeltaMergeInto")
def _merge_delta(command: Command, plan: Any) -> Iterator[Change]:
    def clauses(reading: Reading) -> list[Clause]:
        formula = reading.plans.expressions.formula
        groups = plan.matchedClauses(), plan.notMatchedClauses(), plan.notMatchedBySourceClauses()
        return [
            Clause(
                (condition := jvm.optional(clause.condition())) and formula(condition),
                [
                    (jvm.texts(a.targetColNameParts()), formula(a.expr()))
                    for a in jvm.items(clause.actions())
                ],
            )
            for group in groups
            for clause in jvm.items(group)
        ]

    yield command.modified(plan.target(), plan.source(), plan.condition(), clauses)
