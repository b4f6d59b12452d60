"""Events for tests, without Spark. Each is one second later than the last, unless `time` is given.

write("db.clean", {"total": "db.raw.price db.raw.qty:CONDITIONAL", "one": ""}, rows="db.raw.day")

A dataset is `schema.table` or a path. An input is `dataset.column`, then optionally `/field/field`,
`>field` (the field of the output that it feeds), `:SUBTYPE`, `~shape` and `!` (masking).
"""

import itertools
import re
import uuid

from spark_lineage import naming
from spark_lineage.model import (
    Action,
    Call,
    CallSite,
    Column,
    Dataset,
    Derivation,
    Domain,
    Event,
    Input,
    Kind,
    Origin,
    Shape,
    Source,
    Step,
    Subtype,
)
from spark_lineage.store.memory import MemoryStore

_clock = itertools.count(1_700_000_000)
_INPUT = re.compile(r"(.+)\.([^./>:~!]+)((?:/\w+)*)(?:>([\w/]+))?(?::([A-Z_]+))?(?:~(\w+))?(!)?")


def now():
    return float(next(_clock))


def dataset(name, columns=(), location=None, domain=None, **more):
    """`columns` are names or Columns. A table whose name starts with `v_` is a view."""
    if isinstance(name, Dataset):
        return name
    columns = tuple(c if isinstance(c, Column) else Column(c, "string") for c in columns)
    if naming.is_path(name):
        return Dataset(name, domain or Domain.STAGE, columns, location, **more)
    parts = naming.split(name)
    domain = domain or (Domain.VIEW if parts[-1].startswith("v_") else Domain.TABLE)
    return Dataset(naming.table_name(parts), domain, columns, location, **more)


def write(
    target, columns, action=Action.OVERWRITE, *, rows="", reads=(), formulas=None, line=10, **more
):
    """`columns` maps each name to its inputs, or to (origin, inputs). `reads` gives whole sources."""
    sources = {(found := dataset(read)).name: found for read in reads}
    given = {name for name, found in sources.items() if found.columns}

    def parse(text, default):
        name, column, path, into, subtype, shape, masking = _INPUT.fullmatch(text).groups()
        source = sources.setdefault(dataset(name).name, dataset(name))
        if source.name not in given and column not in [c.name for c in source.columns]:
            sources[source.name] = source._replace(columns=(*source.columns, Column(column, "string")))
        return Input(
            list(sources).index(source.name),
            column,
            tuple(path.split("/")[1:]),
            Subtype(subtype or default),
            bool(masking),
            tuple(into.split("/")) if into else (),
            Shape(shape or "kept"),
        )

    calls, steps = [Call("read", site=CallSite("job.py", line, "job.main"))], []

    def derive(column, spec):
        origin, text = spec if isinstance(spec, tuple) else (None, spec)
        plain = "IDENTITY" if len(text.split()) == 1 and "!" not in text else "TRANSFORMATION"
        inputs = tuple(parse(part, plain if column else "FILTER") for part in text.split())
        site = CallSite("job.py", line + len(calls), "job.main")
        calls.append(Call("withColumn" if column else "filter", (column,), site, (len(calls) - 1,)))
        formula = (formulas or {}).get(column, f"f({', '.join(i.column for i in inputs)})")
        steps.append(Step(len(calls) - 1, column, formula))
        origin = Origin(origin or ("columns" if inputs else "constant"))
        note = "a test says so" if origin in (Origin.OPAQUE, Origin.UNKNOWN) else None
        return Derivation(column, origin, inputs, (len(steps) - 1,), note)

    derived = tuple(derive(*item) for item in columns.items())
    conditions = (derive("", rows),) if rows else ()
    calls.append(Call("write", (), CallSite("job.py", line + len(calls), "job.main"), (len(calls) - 1,)))
    target = dataset(target, columns, more.pop("location", None))
    kind = {Action.CREATE: Kind.CTAS, Action.READ: None}.get(action, Kind.DML)
    return event(
        action,
        target,
        **{"kind": Kind.CREATE_VIEW if target.domain is Domain.VIEW else kind, **more},
        sources=tuple(Source(source, 0) for source in sources.values()),
        columns=derived,
        rows=conditions,
        calls=tuple(calls),
        steps=tuple(steps),
    )


def append(target, columns, **more):
    return write(target, columns, Action.APPEND, **more)


def create(target, columns, **more):
    return write(target, columns, Action.CREATE, **more)


def collect(columns, **more):
    return write(
        dataset("memory:job/collect", columns, domain=Domain.MEMORY), columns, Action.READ, **more
    )


def event(action, target, **more):
    """Any event: `event("drop", "db.t")`, `event("drop_column", "db.t", field=("a",))`."""
    defaults = {"id": uuid.uuid4().hex, "time": now(), "run_id": uuid.uuid4().hex, "job": "job"}
    return Event(action=Action(action), target=dataset(target), **{**defaults, **more})


def column(action, table, *field, value=""):
    """`column("rename", "db.t", "a", value="b")`; also "add" and "drop"."""
    return event(f"{action}_column", table, field=field, value=value)


def rename(old, new, location=None, **more):
    return event("rename", dataset(old, location=location), value=dataset(new).name, **more)


def store_of(*events, store=None):
    store = MemoryStore() if store is None else store
    for each in events:
        store.append(each)
    return store


def short(name):
    """`t`, for `spark_catalog.db.t`."""
    return name.replace("spark_catalog.db.", "")
