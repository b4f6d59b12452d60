"""Tables that have one name in several catalogs, such as production and a sandbox.

Each is then named with its home: `spark_catalog@metastore:9083`.shop.orders. A table that merely moves
keeps its name, so only these make a second home:

- another metastore;
- no metastore, and a place in another warehouse;
- it is made in another schema folder, while the first has not been dropped.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from spark_lineage import naming

_QUALIFIED = re.compile(r"`(\w+)@(?:[^`]|``)*`(?=\.)")


class Seen(NamedTuple):
    """The first time that a table was met at a location, through a catalog."""

    time: float
    location: str  # folded
    catalog: str  # as in `derived.Facts`
    is_made: bool

    @property
    def metastores(self) -> set[str]:
        return set(self.catalog.partition(" ")[0].split(",")) - {""}

    @property
    def warehouse(self) -> str:
        """If the table lies in it."""
        warehouse = self.catalog.partition(" ")[2]
        return warehouse if warehouse and self.location.startswith(f"{warehouse}/") else ""


@dataclass
class Home:
    label: str
    seen: list[Seen] = field(default_factory=list)

    def qualified(self, name: str) -> str:
        catalog, _, rest = name.partition(".")
        return f"{naming.join([f'{catalog}@{self.label}'])}.{rest}"


def unqualified(name: str) -> str:
    return _QUALIFIED.sub(r"\1", name, count=1) if name.startswith("`") else name


def homes_of(name: str, seen: Iterable[Seen], was_dropped: Callable[[float, float], bool]) -> list[Home]:
    """Empty if there is only one. `was_dropped` is asked about the time between two of `seen`."""
    homes: list[Home] = []
    in_session_catalog = name.startswith(f"{naming.DEFAULT_CATALOG}.")

    def is_elsewhere(new: Seen, old: Seen) -> bool:
        if in_session_catalog and new.metastores and old.metastores:
            if new.metastores.isdisjoint(old.metastores):
                return True
        elif in_session_catalog and new.warehouse and old.warehouse not in ("", new.warehouse):
            return True
        return new.is_made and old.is_made and not was_dropped(old.time, new.time)

    for new in sorted(seen, key=lambda one: (not one.location, one.time, not one.is_made)):
        same = (h for h in homes if new.location and any(o.location == new.location for o in h.seen))
        near = (h for h in reversed(homes) if not any(is_elsewhere(new, old) for old in h.seen))
        if not (home := next(same, None) or next(near, None)):
            labels = min(new.metastores, default=""), new.location.rpartition("/")[0], new.location
            taken = ("", *(each.label for each in homes))
            homes.append(
                home := Home(next((one for one in labels if one not in taken), str(len(taken))))
            )
        home.seen.append(new)
    return homes if homes[1:] else []


def home_of(homes: list[Home], location: str, catalog: str, time: float) -> Home:
    """The one that an event means. Where nothing else tells, it is the one that was met last."""
    asked = Seen(time, location, catalog, False)

    def fit(home: Home) -> tuple[object, ...]:
        at_location = location and any(one.location == location for one in home.seen)
        through_catalog = any(one.catalog == catalog and one.location for one in home.seen)
        same_metastore = any(one.metastores & asked.metastores for one in home.seen)
        since = home.seen[0].time
        return bool(at_location), through_catalog, same_metastore, since <= time and since, -since

    return max(homes, key=fit)
