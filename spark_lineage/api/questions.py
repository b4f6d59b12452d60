"""The questions. Each returns a list of named tuples. Most are an Answer, with `doubts` and `notes`.

`store` is a store, its folder or URL, or a snapshot from `store.index()`; by default it is that of the
active session or of SPARK_LINEAGE_STORE. `as_of` answers for an earlier time. A name that fits nothing
raises NotFoundError, and one that fits several datasets AmbiguousError.
"""

from collections.abc import Iterable
from datetime import timedelta

from spark_lineage.api.arguments import StoreLike, index_of
from spark_lineage.git import Checkout, Folder
from spark_lineage.index.snapshot import Index
from spark_lineage.query import listing
from spark_lineage.query.answer import Answer
from spark_lineage.query.blame import Blame, blame_of
from spark_lineage.query.impact import Impact, impact_of
from spark_lineage.query.lineage import MAX_DISTANCE, LineageRow, lineage_of
from spark_lineage.query.mapping import MappingRow, mapping_of
from spark_lineage.query.tags import Tagged, leaks, places
from spark_lineage.query.unused import ColumnUse, Readers, Unused, unused_in, uses_of
from spark_lineage.query.why import Reason, reasons
from spark_lineage.times import Moment, time_of


def get_lineage(
    name: str,
    domain: str,
    direction: str,
    distance: int | None = MAX_DISTANCE,
    *,
    store: StoreLike | Index = None,
    row_inputs: bool = False,
    as_of: Moment | None = None,
) -> list[LineageRow]:
    """The current edges upstream or downstream of a dataset or a column, each once, as source -> target.

    Args:
        name: A dataset, or `dataset.column`. A short name will do if it fits only one.
        domain: TABLE, VIEW, STAGE, MEMORY or COLUMN.
        direction: UPSTREAM or DOWNSTREAM.
        distance: How many edges to follow: 1 to 5, or None for no limit.
        store: A store, its folder or URL, or a snapshot. By default, the active one.
        row_inputs: Also list the filters and keys that shaped a dataset's rows.
        as_of: Answer for this earlier time.

    Example:
        >>> rows = spl.get_lineage("sales.total", "COLUMN", "UPSTREAM")
        >>> [(row.distance, row.source_column_name) for row in rows]
        [(1, 'price'), (1, 'qty')]
    """
    return lineage_of(index_of(store, as_of), name, domain, direction, distance, row_inputs)


def search(
    text: str, *, store: StoreLike | Index = None, as_of: Moment | None = None
) -> Answer[listing.Match]:
    """The datasets, columns and struct fields whose name holds a text.

    Args:
        text: A part of a name. Letter case does not matter.
        store: A store, its folder or URL, or a snapshot. By default, the active one.
        as_of: Answer for this earlier time.

    Example:
        >>> [(row.dataset, row.column) for row in spl.search("mail")]
        [('spark_catalog.shop.orders', 'email')]
    """
    index = index_of(store, as_of)
    return Answer(listing.search(index, text), index.problems)


def why(name: str, *, store: StoreLike | Index = None, as_of: Moment | None = None) -> Answer[Reason]:
    """The formulas behind a column, the last one first, back through every job to the raw data.

    Args:
        name: `dataset.column`, then any struct fields.
        store: A store, its folder or URL, or a snapshot. By default, the active one.
        as_of: Answer for this earlier time.

    Example:
        >>> [(row.column, row.expression or row.origin) for row in spl.why("sales.total")]
        [('total', 'price * qty'), ('price', 'source'), ('qty', 'source')]
    """
    return reasons(index_of(store, as_of), name)


def blame(
    name: str, *, checkout: Folder = ".", store: StoreLike | Index = None, as_of: Moment | None = None
) -> Answer[Blame]:
    """Each change to a column or to what it is made from, newest first, with its run, commit and line.

    Args:
        name: `dataset.column`.
        checkout: A folder of the jobs' repository, from which authors and masked literals are read.
        store: A store, its folder or URL, or a snapshot. By default, the active one.
        as_of: Answer for this earlier time.

    Example:
        >>> [(row.run_id, row.before, row.after) for row in spl.blame("sales.total")]
        [('tuesday', 'total = price + qty', 'total = price * qty')]
    """
    return blame_of(index_of(store, as_of), name, Checkout(checkout))


def impact(name: str, *, store: StoreLike | Index = None, as_of: Moment | None = None) -> Answer[Impact]:
    """Every value, condition and key that depends on something, with the job and line that use it.

    Args:
        name: A dataset, a column or a struct field.
        store: A store, its folder or URL, or a snapshot. By default, the active one.
        as_of: Answer for this earlier time.

    Raises:
        IncompleteError: Nothing was found, but a part of the store could not be read.

    Example:
        >>> [(row.column, row.why, row.line) for row in spl.impact("orders.price")]
        [('total', 'TRANSFORMATION', 11)]
    """
    return impact_of(index_of(store, as_of), name)


def tagged(
    tag: str | None = None,
    *,
    conditions: bool = False,
    store: StoreLike | Index = None,
    as_of: Moment | None = None,
) -> Answer[Tagged]:
    """Each column or struct field that holds tagged values, and whether they are raw or masked there.

    Args:
        tag: The tag to follow. By default, all of them.
        conditions: Also follow filters, joins and CASE tests, which may reveal a value.
        store: A store, its folder or URL, or a snapshot. By default, the active one.
        as_of: Answer for this earlier time.

    Example:
        >>> [(row.distance, row.column, row.state) for row in spl.tagged("pii")]
        [(0, 'email', 'raw'), (1, 'buyer', 'raw')]
    """
    return places(index_of(store, as_of), tag, conditions)


def check_tag(
    tag: str = "pii",
    allow: Iterable[str] = (),
    *,
    conditions: bool = False,
    store: StoreLike | Index = None,
    as_of: Moment | None = None,
) -> Answer[Tagged]:
    """Where jobs have put a tag's values, unmasked, outside the allowed datasets.

    It is a pass if it has no rows and no `doubts`.

    Args:
        tag: A tag that some column has.
        allow: Names of datasets, or patterns such as `secure.*`, `s3://vault/*` and `memory:*`.
        conditions: Also follow filters, joins and CASE tests, which may reveal a value.
        store: A store, its folder or URL, or a snapshot. By default, the active one.
        as_of: Answer for this earlier time.

    Raises:
        IncompleteError: Nothing was found, but a part of the store could not be read.

    Example:
        >>> [row.column for row in spl.check_tag("pii")]
        ['buyer']
        >>> spl.check_tag("pii", allow=["shop.*"])
        []
    """
    return leaks(index_of(store, as_of), tag, allow, conditions)


def unused_columns(
    name: str | None = None,
    *,
    since: Moment | timedelta | None = None,
    glances: bool = True,
    store: StoreLike | Index = None,
    as_of: Moment | None = None,
) -> Answer[Unused]:
    """The columns and struct fields that no recorded reader of their dataset uses in any way.

    A reader counts until it expires, even if its output has been overwritten or dropped, or it read
    an earlier object of the same name: the job may run again.

    Args:
        name: One dataset. By default, all that have a reader; `notes` names the others.
        since: Count only readers that have run since this time, or within this age.
        glances: Count `show`, and rows that a notebook or a shell took to the driver.
        store: A store, its folder or URL, or a snapshot. By default, the active one.
        as_of: Answer for this earlier time.

    Raises:
        IncompleteError: A part of the store, which may hold a use, could not be read.

    Example:
        >>> [row.column for row in spl.unused_columns("orders")]
        ['fax']
    """
    return unused_in(index_of(store, as_of), name, _readers(since, glances))


def uses(
    name: str,
    *,
    since: Moment | timedelta | None = None,
    glances: bool = True,
    store: StoreLike | Index = None,
    as_of: Moment | None = None,
) -> Answer[ColumnUse]:
    """Each use of a dataset's columns, with its job and the last time that it ran.

    Args:
        name: The dataset.
        since: List only readers that have run since this time, or within this age.
        glances: List `show`, and rows that a notebook or a shell took to the driver.
        store: A store, its folder or URL, or a snapshot. By default, the active one.
        as_of: Answer for this earlier time.

    Example:
        >>> [(row.column, row.why) for row in spl.uses("orders")]
        [('email', 'IDENTITY'), ('price', 'TRANSFORMATION'), ('qty', 'TRANSFORMATION')]
    """
    return uses_of(index_of(store, as_of), name, _readers(since, glances))


def mapping(
    *datasets: str,
    distance: int | None = None,
    store: StoreLike | Index = None,
    as_of: Moment | None = None,
) -> Answer[MappingRow]:
    """The source-to-target sheet: a row for each target column and each of its original sources.

    Args:
        datasets: The targets. By default, all that a recorded job writes.
        distance: How many datasets to go back: 1 stops at the nearest. By default, all the way.
        store: A store, its folder or URL, or a snapshot. By default, the active one.
        as_of: Answer for this earlier time.

    Example:
        >>> [(row.target_column, row.source_column) for row in spl.mapping("sales")]
        [('total', 'price'), ('total', 'qty'), ('buyer', 'email')]
    """
    return mapping_of(index_of(store, as_of), datasets, distance)


def _readers(since: Moment | timedelta | None, glances: bool) -> Readers:
    return Readers(glances=glances) if since is None else Readers(time_of(since), glances)
