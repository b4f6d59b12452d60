"""The commands that create, drop and rename tables and columns."""

from collections.abc import Iterator
from typing import Any

from spark_lineage.capture import catalogs, jvm, views
from spark_lineage.capture.jvm.commands import DDL, Command, parts_of, v2_parts
from spark_lineage.model import Action, Domain
from spark_lineage.plan.events import Change


@DDL.add("CreateDataSourceTableCommand", "CreateTableCommand")
def _create(command: Command, plan: Any) -> Iterator[Change]:
    yield Change(Action.CREATE, command.table(parts_of(plan.table().identifier())))


@DDL.add("CreateTableLikeCommand")
def _create_like(command: Command, plan: Any) -> Iterator[Change]:
    yield Change(Action.CREATE, command.table(parts_of(plan.targetTable())))


@DDL.add("CreateTable", "ReplaceTable", "CreateTableLike")
def _create_v2(command: Command, plan: Any) -> Iterator[Change]:
    yield Change(Action.CREATE, command.table(v2_parts(plan.name())))


@DDL.add("DropTableCommand")
def _drop(command: Command, plan: Any) -> Iterator[Change]:
    parts = parts_of(plan.tableName())
    if len(parts) == 1 or parts[0] == "global_temp":  # Only a temporary view has no schema by now.
        views.define(command.spark, parts[-1], None, len(parts) > 1)
    else:
        yield Change(
            Action.DROP,
            catalogs.by_name(command.spark, parts, Domain.VIEW if plan.isView() else Domain.TABLE),
        )


@DDL.add("DropTempViewCommand")
def _drop_temporary(command: Command, plan: Any) -> Iterator[Change]:
    views.define(command.spark, plan.ident().name(), None, len(plan.ident().namespace()) > 0)
    yield from ()


@DDL.add("DropTable", "DropView")
def _drop_v2(command: Command, plan: Any) -> Iterator[Change]:
    domain = Domain.VIEW if plan.productPrefix() == "DropView" else Domain.TABLE
    yield Change(Action.DROP, catalogs.by_name(command.spark, v2_parts(plan.child()), domain))


@DDL.add("AlterTableRenameCommand", "RenameTable")
def _rename(command: Command, plan: Any) -> Iterator[Change]:
    if plan.productPrefix() == "RenameTable":
        old, typed = v2_parts(plan.child()), jvm.texts(plan.newName())
    else:
        old, typed = parts_of(plan.oldName()), parts_of(plan.newName())
    if len(old) == 1 or old[0] == "global_temp":
        views.rename(old[-1], typed[-1])
        return
    new = [*old[: -len(typed)], *typed]
    was = catalogs.by_name(command.spark, old, Domain.VIEW if plan.isView() else Domain.TABLE)
    now = catalogs.by_name(command.spark, new) if plan.isView() else command.table(new)
    yield Change(Action.RENAME, was._replace(location=now.location), value=now.name)


@DDL.add("TruncateTableCommand")
def _truncate(command: Command, plan: Any) -> Iterator[Change]:
    if not plan.partitionSpec().isDefined():
        yield Change(Action.OVERWRITE, command.table(parts_of(plan.tableName())))


@DDL.add("TruncateTable")
def _truncate_v2(command: Command, plan: Any) -> Iterator[Change]:
    yield Change(Action.OVERWRITE, command.table(v2_parts(plan.table())))


@DDL.add("AlterTableAddColumnsCommand")
def _add_columns(command: Command, plan: Any) -> Iterator[Change]:
    table = command.table(parts_of(plan.table()))
    for column in jvm.items(plan.colsToAdd()):
        yield Change(Action.ADD_COLUMN, table, path=(column.name(),))


def _path(field: Any) -> tuple[str, ...]:
    column, *fields = jvm.texts(field.name())
    return column, *(name for name in fields if name != "element")


@DDL.add("AddColumns", "DropColumns")
def _change_columns(command: Command, plan: Any) -> Iterator[Change]:
    table, adds = command.table(v2_parts(plan.table())), plan.productPrefix() == "AddColumns"
    for column in jvm.items(plan.columnsToAdd() if adds else plan.columnsToDrop()):
        yield Change(Action.ADD_COLUMN if adds else Action.DROP_COLUMN, table, path=_path(column))


@DDL.add("ReplaceColumns")
def _replace_columns(command: Command, plan: Any) -> Iterator[Change]:
    table = command.table(v2_parts(plan.table()))
    kept = {column.name.lower() for column in table.columns}
    for column in jvm.schema(plan.table().schema()):
        if column.name.lower() not in kept:
            yield Change(Action.DROP_COLUMN, table, path=(column.name,))


@DDL.add("RenameColumn")
def _rename_column(command: Command, plan: Any) -> Iterator[Change]:
    table = command.table(v2_parts(plan.table()))
    yield Change(Action.RENAME_COLUMN, table, path=_path(plan.column()), value=plan.newName())
