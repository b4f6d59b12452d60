"""From a name to what it stands for. Each history is replayed when it is first asked for."""

from collections.abc import Iterable, Iterator
from functools import cache
from math import inf, nextafter

from spark_lineage import dates, naming
from spark_lineage.index.aliases import Aliases
from spark_lineage.index.content import Content, Object, StoredWrite
from spark_lineage.index.folded import Folded
from spark_lineage.index.history import History
from spark_lineage.index.records import EVERYTHING, Entry, tail
from spark_lineage.index.selection import Parts, Selection
from spark_lineage.index.spellings import Spellings
from spark_lineage.index.tables import Tables
from spark_lineage.model import Action, Dataset, Domain
from spark_lineage.walk import bottom_up

_ENDS_FILES = (Action.OVERWRITE, Action.CREATE)


class Datasets:
    """`at` and `history` take true names. `whole` leads from a part to its dataset."""

    def __init__(self, tables: Tables, selection: Selection, aliases: Aliases) -> None:
        self._tables, self.selection, self.as_of = tables, selection, selection.as_of
        self.spellings = Spellings(tables, aliases, self.as_of)
        self._upkeep = list(selection.entries(EVERYTHING))
        self._histories: dict[str, History] = {}
        self._replayed: dict[str, dict[History, None]] = {}  # by the folded names that their events have
        self._folded, self._endings = cache(self._fold), cache(self._endings_of)

    def history(self, name: str) -> History:
        if name not in self._histories:
            family = self._family(name)
            stored = (entry for member in family for entry in self._entries(member))
            entries = [spelled for entry in stored for spelled in self.spellings.of_entry(entry)]
            history = History(entries + [e for e in self._upkeep if e.head.action is Action.VACUUM])
            for member in family:
                self._replayed.setdefault(dates.fold(member), {})[history] = None
                for each in (name, member, *self.spellings.meanings(member)):
                    self._histories.setdefault(each, history)
        return self._histories[name]

    def _family(self, name: str) -> list[str]:
        """The stored names that renames, locations and aliases have ever tied to this one."""
        spellings = self.spellings

        def tied(stored: str) -> list[str]:
            same = (each for meaning in spellings.meanings(stored) for each in spellings.stored(meaning))
            return [*self.selection.ties(stored), *same]

        return bottom_up(spellings.stored(name), tied)

    def _entries(self, name: str) -> list[Entry]:
        """With what has ended all the parts of its dataset, if it is one."""
        own = list(self.selection.entries(name))
        if (dataset := dates.fold(name)) == name or not self._endings(dataset):
            return own
        found: list[Entry] = []
        for entry in sorted([*own, *self._endings(dataset)], key=lambda entry: entry.time):
            last = found[-1] if found else None
            if entry.name == name:
                found.append(entry)
            elif not last and entry.head.action is Action.DROP and naming.is_path(name):
                found += [entry._replace(name=name)] * bool(self.selection.ties(name))  # a table's files
            elif last:  # To undo a drop of all parts brings back none that had gone before.
                is_gone = last.head.action is Action.DROP
                is_due = {Action.DROP: not is_gone or not own, Action.UNDROP: is_gone and not last.id}
                found += [entry._replace(name=name)] * is_due.get(entry.head.action or Action.READ, True)
        return found

    def _endings_of(self, dataset: str) -> list[Entry]:
        """To overwrite a folder deletes the dated ones in it. These entries have no id."""
        found = []
        for entry in self.selection.entries(dataset):
            head = entry.head
            if head.action in _ENDS_FILES and head.domain is Domain.STAGE:
                head = head._replace(action=Action.DROP)
            if head.action in (Action.DROP, Action.UNDROP, Action.VACUUM):
                found.append(entry._replace(id="", head=head, sources=(), like=None))
        return found

    def histories(self, dataset: str) -> list[History]:
        """Those with the events of a stored, folded name: of all the parts that stand for the others."""
        for name in (dataset, *self.selection.parts(dataset)):
            self.history(name)
        for name in self.spellings.meanings(dataset):
            self._folded(dates.fold(name))
        return list(self._replayed[dataset])

    def at(self, name: str, time: float = inf, run_id: str | None = None) -> Object:
        """What a true name stood for just before a time."""
        name = self.spellings.aliases.canonical(name) if self.spellings.aliases else name
        return self.history(name).at(name, time, run_id)

    def whole(self, content: Content) -> Content:
        """The dataset that a content is a part or a branch of. Most are their own."""
        shown = content.shown
        return self._folded(dates.fold(shown.name)) or shown.content

    def dataset(self, name: str) -> Content:
        """What a true or folded name stands for now."""
        return self.now(name).content

    def now(self, name: str) -> Object:
        """What has the name. For a part of a dataset, that is the whole."""
        return self._as_whole(self.at(name))

    def _as_whole(self, object: Object) -> Object:
        if not isinstance(whole := self.whole(object.content), Folded):
            return object
        # The dated folders of a dated table stand for that table.
        tables = (one for one in whole.members if one.shown.known and one.shown.domain is Domain.TABLE)
        is_location = not whole.shown.known and naming.is_path(whole.name)
        return self.whole(next(tables, whole) if is_location else whole).shown

    def last(self, name: str) -> Object:
        """What has the name or, if nothing does, the dropped object that had it last."""
        object = self.at(name)
        if not object.content.exists:
            object = self.history(name).restorable(object.name) or object
        return self._as_whole(object)

    def ever_called(self, names: Iterable[str]) -> list[Content]:
        """The datasets that have had these names, or one that is tied to them."""
        found = [self.at(name) for name in names]
        found += [object for each in found for object in self.history(each.name).objects()]
        folded = (self._folded(dates.fold(object.name)) for object in found)
        return list(dict.fromkeys([*filter(None, folded), *(self.whole(o.content) for o in found)]))

    def _stored_datasets(self, dataset: str) -> list[str]:
        names = [dataset, *[f"{dataset}/{dates.DATE}"] * bool(self.spellings.aliases)]
        return list(
            dict.fromkeys(dates.fold(each) for name in names for each in self.spellings.stored(name))
        )

    def _fold(self, dataset: str) -> Folded | None:
        if not naming.is_path(dataset) and "{" not in dataset:
            return None
        stored = self._stored_datasets(dataset)
        names = [
            name for each in stored for name in (*self.selection.parts(each), *self._witnesses(each))
        ]
        names = [
            each
            for name in names
            for each in self.spellings.meanings(name)
            if dates.fold(each) == dataset
        ]
        if not names:
            return None
        self.at(dataset)
        objects = (object for name in (dataset, *names) for object in self.history(name).objects(name))
        return Folded(dataset, dict.fromkeys(object.content for object in objects))

    def _witnesses(self, dataset: str) -> Iterator[str]:
        """For each series of runs that a summary leaves out, a part that still holds one of them."""
        for witness in self.selection.kept(dataset).witnesses:
            for name in self.selection.series(dataset, witness):
                writes = (write for runs in self.history(name).writes.values() for write in runs)
                if any(
                    w.entry.like and w.entry.like.time == witness.since and is_held(w) for w in writes
                ):
                    yield name
                    break

    def is_fleeting(self, name: str) -> bool:
        """Whether it is that of a scratch table which only one run has had, and folds with no other."""
        if "{" in name or naming.is_path(name) or not (entries := self.history(name).entries):
            return False
        is_dropped = entries[-1].head.action is Action.DROP and entries[0].run_id == entries[-1].run_id
        return is_dropped and self.last(name).is_scratch

    def stored_write(self, entry: Entry) -> StoredWrite | None:
        writes = self.history(entry.name).writes.get(entry.head.pattern, ())
        return next((write for write in writes if write.entry.id == entry.id), None)

    def parts_of(self, content: Content, newest: int = 3) -> Parts | None:
        """How many dated parts a dataset has, the first of them and the newest. None if it has none."""
        if not isinstance(content, Folded):
            return None
        return self.selection.described(self._stored_datasets(content.name), newest)

    def names(self, word: str | None = None) -> list[str]:
        """Every folded name and location that a dataset has had, or those with this `tail`."""
        if word is not None and self.spellings.aliases:
            return [name for name in self.names() if tail(name) == word]
        return self.meanings(self.selection.names() if word is None else self.stored_names(word))

    def stored_names(self, word: str | None) -> list[str]:
        """As `names`, but as events spell them."""
        return self._tables.lookup("tail", word)

    def meanings(self, stored: Iterable[str]) -> list[str]:
        """What folded names, as events spell them, are called here."""
        names = list(stored)
        if any(dates.fold(prefix) != prefix for prefix in self.spellings.aliases):
            names += [part for name in names for part in self.selection.parts(name)]
        return sorted({dates.fold(each) for name in names for each in self.spellings.meanings(name)})

    def display_name(self, dataset: Dataset, time: float = inf) -> str:
        """What a dataset that was read or written at a time is called now."""
        object = self.at(dataset.name, nextafter(time, inf))
        tables = [o for o in object.content.objects if o.known and o.domain is not Domain.STAGE]
        there = [o for o in tables if not o.dropped or o.dropped.time > time]
        return dates.fold(there[0].name if there else self.spellings.aliases.canonical(dataset.name))

    def end(self, name: str) -> float:
        """The time of the last thing that happened to a dataset."""
        ends = (self.history(each).end for each in (name, *self.dataset(name).names))
        return max(*ends, *(entry.time for entry in self._upkeep), -inf)


def is_held(write: StoredWrite) -> bool:
    """Whether its rows are still there."""
    content = write.content
    return content.exists and content.replaced(write.time, through_itself=False) == inf
