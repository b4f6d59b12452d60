"""The interface of a store."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from spark_lineage.model import Event


class LineageStore(ABC):
    @abstractmethod
    def append(self, event: Event) -> None:
        """Keep the event. Once this returns, it must survive the process."""

    @abstractmethod
    def events(self) -> Iterable[Event]:
        """Every event kept, in any order. One that comes twice is harmless."""
