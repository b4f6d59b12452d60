"""The names and prefixes that a user has declared to be one. They hold for the past too."""

from collections.abc import Iterable

from spark_lineage import dates, naming
from spark_lineage.index.records import Entry
from spark_lineage.model import Action
from spark_lineage.walk import bottom_up


class Aliases(dict[str, str]):
    """Each name or prefix, with the one that it is the same as."""

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> "Aliases":
        found = cls()
        for entry in sorted(entries, key=lambda entry: entry.order):
            if entry.head.action is Action.ALIAS and entry.head.field:
                found[entry.head.field[0]] = entry.value
            elif entry.head.action is Action.UNALIAS and entry.head.field:
                found.pop(entry.head.field[0], None)
        return found

    def canonical(self, name: str) -> str:
        """The longest prefix goes first. Each is used once, so even a cycle ends."""
        unused = sorted(self, key=len, reverse=True)
        while old := next((old for old in unused if replaced(name, old, self[old])), None):
            name = replaced(name, old, self[old]) or name
            unused.remove(old)
        return name

    def spellings(self, name: str) -> list[str]:
        """Every name that means the same as this one."""
        if not self:
            return [name]
        name = self.canonical(name)

        def before(each: str) -> list[str]:
            found = (replaced(each, new, old) for old, new in self.items())
            longest = len(name) + sum(map(len, self))
            return [one for one in found if one and len(one) <= longest and self.canonical(one) == name]

        return bottom_up([name], before)


def replaced(name: str, old: str, new: str) -> str | None:
    """The name with another prefix, if it has this one. A {date} or {uuid} in both is carried over."""
    has_stamps = bool(dates.PLACEHOLDER.search(old))
    shown = dates.generic(name) if has_stamps else name
    rest = shown[len(old) :]
    if not shown.startswith(old) or rest[:1] not in ("", "/" if naming.is_path(old) else "."):
        return None
    if rest and naming.is_path(old) != naming.is_path(new):  # A table has nothing below it.
        return None
    if not has_stamps:
        return new + rest
    stamps = iter(dates.split(name)[1])
    parts = [new + rest] if naming.is_path(new) else naming.split(new + rest)
    parts = [dates.PLACEHOLDER.sub(lambda found: next(stamps, found[0]), part) for part in parts]
    return parts[0] if naming.is_path(new) else naming.join(parts)
