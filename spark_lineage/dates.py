"""The dates, times and UUIDs in names. Names that differ only in those are parts of one dataset.

>>> fold("s3://lake/in/2027/01/31/13"), fold("/out/orders_20270131.csv"), fold("cat.db.store_1234")
('s3://lake/in', '/out/orders_{date}.csv', 'cat.db.store_1234')
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from spark_lineage import naming

DATE, UUID = "{date}", "{uuid}"
PLACEHOLDER = re.compile(r"\{date\}|\{uuid\}")

_MARKS = {"\x01": DATE, "\x02": UUID}
_MARK = re.compile("[\x01\x02]")
_SHOWN = str.maketrans(_MARKS)
_SERVER = re.compile(r"[\w+.:-]+://[^/]*")
_NOT_STORED = ("memory:", "unknown:", "consumer:")

_YEAR, _MONTH, _DAY = r"(?:19[7-9]\d|20\d\d)", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_NEAR_YEAR = r"20[1-4]\d"  # for the forms that an id may have by chance
_SHORT_MONTH, _SHORT_DAY = rf"(?:{_MONTH}|[1-9])", rf"(?:{_DAY}|[1-9])"
_MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_MONTH_DAY = rf"(?!023|(?:0[469]|11)31){_MONTH}{_DAY}"
_DAYS = (
    rf"{_YEAR}(?:{'|'.join(f'{s}{_SHORT_MONTH}{s}{_SHORT_DAY}' for s in ('-', '_', '/', '[.]'))})",
    rf"{_YEAR}{_MONTH_DAY}",
    rf"{_YEAR}{_MONTH}/{_DAY}(?!\d)",
    rf"{_YEAR}-{_MONTH}/{_DAY}(?!\d)",
    rf"{_YEAR}[-_/]?{_MONTH_NAME}[-_/]?{_DAY}",
    rf"{_DAY}[-_]?{_MONTH_NAME}[-_]?{_YEAR}",
    rf"(?:{_DAY}[-_.]{_MONTH}|{_MONTH}[-_.]{_DAY})[-_.]{_YEAR}",
    rf"(?:{_DAY}{_MONTH}|{_MONTH_DAY}){_NEAR_YEAR}",
)
_SIXTY = r"(?:[-_.:/h]|%3a)?[0-5]\d"
_ZONE = r"(?:_?(?:z|utc)(?![a-z])|_00_?00|(?:\+|%2b|-(?=\d\d:))\d\d(?:[-_:]|%3a)?\d\d)?"
_CLOCK = rf"(?:[01]\d|2[0-3])(?:{_SIXTY}(?:{_SIXTY}(?:[.,]\d{{1,9}}|[-_]?(?:\d{{3}}){{1,2}})?)?)?{_ZONE}"
_FOLDER = r"(?:year|yyyy|month|mm|day|dd|hour|hh|hr|minute)=\d{1,4}(?=/|$)"
_DATES = (
    rf"(?:{'|'.join(_DAYS)})(?:[-_./t ]?(?!{_YEAR}[-_]?{_MONTH}[-_]?{_DAY}){_CLOCK})?",
    rf"(?:{_YEAR}[-_/]|{_NEAR_YEAR}){_MONTH}(?![-_.]\d\d(?!\d))",
    rf"{_YEAR}(?:[-_/]?(?:q[1-4]|w[0-5]\d|{_MONTH_NAME}(?![a-z])))",
    rf"(?<![a-z]){_MONTH_NAME}[-_]?{_NEAR_YEAR}",
    rf"(?<=/)(?P<year>{_YEAR})(?=/.*(?<!\d)(?P=year)[-_]?{_MONTH})",  # /2027/orders_20270131.csv
    rf"(?<=/){_FOLDER}(?:/{_FOLDER})*",
    r"(?:[01]\d|2[0-3])(?:(?::|%3a)[0-5]\d){1,2}",
    r"1[4-9]\d{8}(?:(?:\d{3}){1,3}|\.\d{1,9})?",  # since the epoch: the years 2014 to 2033
)
_DATE = rf"(?ai)(?<!\d)(?:{'|'.join(_DATES)})(?!\d)"
_HEX = r"[\da-f]"
_DASHED = rf"{_HEX}{{8}}(?:[-_]{_HEX}{{4}}){{3}}[-_]{_HEX}{{12}}"
# The word before it may end in a hex digit, as "stage" does. A longer run of them is a hash.
_UUID = rf"(?ai)(?:{_DASHED}|(?:(?<!{_HEX})|(?<=[g-z][a-f])){_HEX}{{32}})(?!{_HEX})"


@lru_cache(maxsize=8192)
def split(name: str) -> tuple[str, tuple[str, ...]]:
    """A template of the name, and the dates and UUIDs that `filled` puts back into it."""
    if not re.search(r"\d\d|=\d|[\da-f]{8}", name) or name.startswith(_NOT_STORED) or _MARK.search(name):
        return name, ()
    start = server.end() if (server := _SERVER.match(name)) else 0
    ids, times = re.findall(_UUID, name[start:]), []

    def mark(found: re.Match[str]) -> str:
        times.append(found[0])
        return "\x01"

    # UUIDs go first, as their digits may look like a time.
    template = name[:start] + re.sub(
        _DATE, mark, re.sub(_UUID, "\x02", name[start:]) if ids else name[start:]
    )
    return template, tuple((times if each == "\x01" else ids).pop(0) for each in _MARK.findall(template))


def days_in(name: str) -> list[str]:
    """Its dates and times, without its UUIDs."""
    template, stamps = split(name)
    return [one for one, mark in zip(stamps, _MARK.findall(template), strict=False) if mark == "\x01"]


def filled(template: str, stamps: Iterator[str]) -> str:
    return _MARK.sub(lambda found: next(stamps, found[0]), template)


def generic(name: str) -> str:
    """A name or template, with {date} and {uuid} in place of each of those."""
    template, stamps = split(name)
    shown = template.translate(_SHOWN)
    return (
        re.sub(r"`([^`]*)`", lambda part: naming.join([part[1]]), shown)
        if stamps or shown != name
        else name
    )


@lru_cache(maxsize=8192)
def fold(name: str) -> str:
    """The dataset that a name or template is part of. A path loses the dated folders at its end."""
    shown = generic(name)
    if DATE not in shown or not naming.is_path(shown):
        return shown
    return re.sub(r"(?<=[^/])(?:/(?:\w+=)?\{date\})+$", "", shown)


def fold_names_in(formula: str) -> str:
    """A formula with its identifiers folded. Strings and numbers stay as they are."""
    if not re.search(r"\d{4}|[\da-f]{12}", formula):
        return formula
    return re.sub(
        r"'(?:[^'\\]|\\.)*'|(`[^`]*`|\b[^\W\d]\w*|\b\d+_\w+)|\w+",
        lambda found: generic(found[0]) if found[1] else found[0],
        formula,
    )
