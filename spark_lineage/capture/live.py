"""A store and a live Spark, side by side."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from spark_lineage import naming
from spark_lineage.api.arguments import StoreLike, store_of
from spark_lineage.capture import assembly, calls, catalogs, jvm, recording, worker
from spark_lineage.capture.jvm import datasets
from spark_lineage.capture.jvm.commands import Command
from spark_lineage.capture.jvm.frames import JvmFrame
from spark_lineage.model import Action, Dataset, Event, Kind
from spark_lineage.plan.values import UserCall
from spark_lineage.query.edges import Edge
from spark_lineage.run import Run


def edges_df(spark: Any, store: StoreLike = None) -> Any:
    """The store's current column edges, as a DataFrame with the fields of `store.edges()`.

    Args:
        spark: The session that makes the DataFrame.
        store: A store, or its folder or URL. By default, the active one.

    Example:
        >>> spl.edges_df(spark).groupBy("target").count().show()  # doctest: +SKIP
    """
    schema = ", ".join(f"{name} {'boolean' if name == 'masking' else 'string'}" for name in Edge._fields)
    # PySpark picks a converter by the exact type of a value, so no enum or named tuple will do.
    rows = [tuple(str(v) if isinstance(v, str) else v for v in edge) for edge in store_of(store).edges()]
    return spark.createDataFrame(rows, schema)


def sync_catalog(spark: Any, store: StoreLike = None) -> tuple[list[str], list[str]]:
    """Hide the tables that this Spark's catalogs no longer have, and add the views that the store lacks.

    Args:
        spark: A classic session.
        store: A store, or its folder or URL. By default, the active one.

    Example:
        >>> hidden, added = spl.sync_catalog(spark)  # doctest: +SKIP
    """
    manager = jvm.session(spark).sessionState().catalogManager()

    def exists(dataset: Dataset) -> bool:
        parts = [] if naming.is_path(dataset.name) else naming.split(dataset.name)
        is_ours = parts and manager.isCatalogRegistered(parts[0])
        return not is_ours or catalogs.of(spark).has_table(parts) or _has_in_any_case(spark, parts)

    token = worker.inside.set(True)
    try:
        return store_of(store).sync(exists, list(_views(spark)))
    finally:
        worker.inside.reset(token)


def _has_in_any_case(spark: Any, parts: list[str]) -> bool:
    """Our names are in lower case, but catalogs such as Iceberg's tell `Orders` from `orders`."""
    catalog, *namespace, table = parts
    if catalog == naming.DEFAULT_CATALOG:
        return False

    def listed(what: str, place: list[str]) -> list[Any]:
        return list(spark.sql(f"SHOW {what} IN {naming.join([catalog, *place])}").collect())

    places: list[list[str]] = [[]]
    for part in namespace:
        below = (naming.split(row.namespace) for place in places for row in listed("NAMESPACES", place))
        places = [place for place in below if place[-1].lower() == part]
    return any(row.tableName.lower() == table for place in places for row in listed("TABLES", place))


def _views(spark: Any) -> Iterator[Event]:
    catalog, run = jvm.session(spark).sessionState().catalog(), calls.current_run()
    for schema in jvm.texts(catalog.listDatabases()):
        for row in spark.sql(f"SHOW VIEWS IN {naming.join([naming.DEFAULT_CATALOG, schema])}").collect():
            if not row.isTemporary:
                name = naming.join([naming.DEFAULT_CATALOG, schema, row.viewName])
                with worker.guarded(f"read the view {name}"):  # Its tables may be gone.
                    call = calls.user_call("sync_catalog")
                    yield worker.submit(partial(_definition, spark, name, call, run)).result()


def _definition(spark: Any, name: str, call: UserCall, run: Run) -> Event:
    view = jvm.plan_of(spark.table(name)).child()
    target = datasets.catalog_table(view.desc())
    command = Command(spark, JvmFrame(call, None))
    change = command.written(Action.CREATE, Kind.CREATE_VIEW, target, view.child())
    return assembly.event(change, call, run, recording.engine(spark))
