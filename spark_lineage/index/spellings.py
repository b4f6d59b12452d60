"""From the names that events hold to those that a history goes by, and back.

They differ where an alias makes two names one, and where homes make one name two.
"""

from collections.abc import Callable
from functools import cache

from spark_lineage import dates, naming
from spark_lineage.index.aliases import Aliases
from spark_lineage.index.derived import catalog_of, facts_of
from spark_lineage.index.homes import Home, Seen, home_of, homes_of, unqualified
from spark_lineage.index.records import Entry
from spark_lineage.index.tables import Tables
from spark_lineage.model import Action, Dataset, Domain, Event


class Spellings:
    def __init__(self, tables: Tables, aliases: Aliases, as_of: float) -> None:
        self._tables, self.aliases, self._as_of = tables, aliases, as_of
        self.homes = cache(self._homes)

    def meanings(self, stored: str) -> list[str]:
        names = [home.qualified(stored) for home in self.homes(dates.fold(stored))] or [stored]
        return list(dict.fromkeys(map(self.aliases.canonical, names))) if self.aliases else names

    def stored(self, name: str) -> list[str]:
        """The names under which events about it may be."""
        spellings = self.aliases.spellings(name)
        return list(dict.fromkeys([*spellings, *map(unqualified, spellings)]))

    def of_entry(self, entry: Entry) -> list[Entry]:
        """A tag that was set before a name had two homes holds for both."""
        head = entry.head
        names = head.name, *head.sources, *(each.name for each in head.named)
        new_name = [head.value] * (head.action is Action.RENAME)
        if not self.aliases and not any(self.homes(dates.fold(name)) for name in (*names, *new_name)):
            return [entry]
        if head.action is Action.TAG:
            return [entry._replace(name=name) for name in self.meanings(entry.name)]
        catalog = facts_of(self._tables.db.get(entry.stamp)).catalog if entry.stamp else head.value
        spelled = self._speller(catalog, entry.time)
        target = spelled(Dataset(entry.name, head.domain, location=entry.location))
        value = spelled(Dataset(entry.value, head.domain, location=entry.location)).name
        return [
            entry._replace(
                head=head if target.domain is head.domain else head._replace(domain=target.domain),
                name=target.name,
                location=target.location or "",
                value=value if new_name else entry.value,
                sources=tuple(map(spelled, entry.sources)),
                named=tuple(map(spelled, entry.named)),
            )
        ]

    def of_event(self, event: Event) -> Event:
        """The very same object, if none of its names changes."""
        spelled = self._speller(catalog_of(event.engine), event.time)
        found = event._replace(
            target=spelled(event.target),
            sources=tuple(one._replace(dataset=spelled(one.dataset)) for one in event.sources),
            named=tuple(
                one._replace(dataset=spelled(Dataset(one.dataset, Domain.TABLE)).name)
                for one in event.named
            ),
        )
        return event if found == event else found

    def _speller(self, catalog: str, time: float) -> Callable[[Dataset], Dataset]:
        canonical = self.aliases.canonical

        def spelled(dataset: Dataset) -> Dataset:
            name, location = dataset.name, dataset.location
            if homes := self.homes(dates.fold(name)):
                name = home_of(homes, dates.fold(canonical(location or "")), catalog, time).qualified(
                    name
                )
            elif not self.aliases:
                return dataset
            name = canonical(name)
            is_table = dataset.domain is Domain.STAGE and naming.is_path(dataset.name) > naming.is_path(
                name
            )
            domain = Domain.TABLE if is_table else dataset.domain
            return dataset._replace(name=name, domain=domain, location=location and canonical(location))

        return spelled

    def _homes(self, name: str) -> list[Home]:
        if naming.is_path(name) or name.startswith("`"):
            return []
        sql = "SELECT first, location, catalog, made FROM homes WHERE name = ? AND first <= ?"
        rows = list(self._tables.db.rows(sql, name, self._as_of))
        if len(rows) < 2:
            return []

        def was_dropped(since: float, until: float) -> bool:
            sql = "SELECT 1 FROM events WHERE head = ? AND time > ? AND time < ?"
            heads = map(self._tables.head, self._tables.heads(name))
            ends = (h for h in heads if h.action in (Action.DROP, Action.RENAME))
            return any(any(self._tables.db.rows(sql, head.key, since, until)) for head in ends)

        seen = (Seen(time, self.aliases.canonical(at), *more) for time, at, *more in rows)
        return homes_of(name, seen, was_dropped)
