"""A dashboard or an export. It is kept as a view of what it reads, so it shows what is there now."""

from collections import Counter
from collections.abc import Iterable

from spark_lineage import naming, urls
from spark_lineage.model import (
    ANY_COLUMN,
    Action,
    Column,
    Dataset,
    Derivation,
    Domain,
    Event,
    Input,
    Kind,
    Origin,
    Path,
    Source,
)

PREFIX = "consumer:"
DECLARED = "declared"
"""The tool of a consumer that a user has told us of."""


def event_of(consumer: str, columns: Iterable[tuple[Dataset, Path]], tool: str) -> Event:
    """Without an id or a time. It adds to what the consumer is known to read."""
    sources: dict[Dataset, int] = {}
    made: dict[str, Derivation] = {}
    columns = list(columns)
    owners = Counter(name for _, name in {(d.name, ".".join(path).lower()) for d, path in columns})
    for dataset, path in columns:
        at, name = sources.setdefault(dataset, len(sources)), ".".join(path)
        if name == ANY_COLUMN:
            made[name] = Derivation(name, Origin.OPAQUE, note="the columns that it reads are not known")
        else:
            if owners[name.lower()] > 1:
                name = f"{dataset.name.removeprefix(f'{naming.DEFAULT_CATALOG}.')}.{name}"
            inputs = (*(made[name].inputs if name in made else ()), Input(at, path[0], path[1:]))
            made[name] = Derivation(name, Origin.COLUMNS, tuple(dict.fromkeys(inputs)))
    job = urls.public_in(consumer.strip().removeprefix(PREFIX))
    target = Dataset(PREFIX + job, Domain.MEMORY, tuple(map(Column, made)))
    read = tuple(Source(each, 0) for each in sources)
    return Event(
        "", 0, Action.APPEND, target, "", job, Kind.CREATE_VIEW, read, tuple(made.values()), tool=tool
    )
