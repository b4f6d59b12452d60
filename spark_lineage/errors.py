"""The errors that a caller may want to catch. Any other exception from a question is our own bug."""

from collections.abc import Iterator
from contextlib import contextmanager


class LineageError(Exception):
    """The base of them all. Its message is one line, written for the user."""


class ArgumentError(LineageError, ValueError):
    """An argument cannot be used: a time that is no time, a distance out of range."""


class NotFoundError(LineageError, LookupError):
    """The store has no such dataset, column, tag or run."""


class AmbiguousError(LineageError, LookupError):
    """A short name fits several datasets."""


class StoreError(LineageError):
    """The store cannot be read or written. The message holds no credential."""


class NewerFormatError(StoreError):
    """A file is in a later release's format. Skipping it would give answers that only look complete."""


class DamagedError(StoreError, ValueError):
    """A file is not what a store wrote."""


class IncompleteError(StoreError):
    """The answer would be an all-clear, but a part of the store could not be read or understood."""


class OpenLineageError(LineageError, RuntimeError):
    """Events did not reach the collector. The message holds no credential."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turns a failed import of an optional package into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise LineageError(f"{error.name} is missing: pip install 'spark-lineage[{extra}]'") from None
