"""The job's code: the files that its calls come from, what they import, and its SQL and settings."""

import hashlib
import itertools
import linecache
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from functools import cached_property, lru_cache
from pathlib import Path
from weakref import WeakKeyDictionary

from spark_lineage import constants
from spark_lineage.capture import checkout, sites, source, sums
from spark_lineage.capture.sites import UserSite
from spark_lineage.capture.source import Source
from spark_lineage.capture.sql_origins import SqlOrigin, find_origin
from spark_lineage.masking.policy import Literal, has_long_number, may_be_salt
from spark_lineage.plan.values import UserCall
from spark_lineage.run import Run
from spark_lineage.walk import bottom_up

MAX_FOLDERS = 2000
"""How many folders of a project are searched for SQL and configuration."""
MAX_FILE = 1 << 20

_FILE = re.compile(r"^[^\n]{1,300}\.(ya?ml|toml|ini|cfg|conf|properties|json)$")
_NOT_CODE = {
    "site-packages",
    "dist-packages",
    "node_modules",
    "__pycache__",
    "spark-warehouse",
    "metastore_db",
}


class Code:
    """A set of files. Its digest and its ranks do not depend on where a function or constant is."""

    def __init__(self, sources: frozenset[Source]) -> None:
        self._sources = sources

    @cached_property
    def digest(self) -> str:
        return (
            hashlib.sha256(b"digest" + self._fingerprint).hexdigest()[:32] if self._fingerprint else ""
        )

    def rank(self, literal: Literal) -> int:
        """See `model.Constant`. The order is shuffled by a key that only the code itself gives."""
        return self._ranks.get(literal.value, 0)

    @cached_property
    def sums(self) -> dict[float, list[sums.Place]]:
        return sums.by_result(self._sources)

    @cached_property
    def _fingerprint(self) -> bytes:
        parts = sorted(part for one in self._sources for part in one.fingerprints)
        return hashlib.sha256(b"".join(parts)).digest() if parts else b""

    @cached_property
    def _ranks(self) -> dict[str | float, int]:
        # The digest ignores the layout of a string of several lines, and so must this.
        values = {value for one in self._sources for value in one.constants if "\n" not in str(value)}
        order = sorted(
            values, key=lambda v: hashlib.sha256(self._fingerprint + ascii(v).encode()).digest()
        )
        return {value: rank for rank, value in enumerate(order, 1)}


_code = lru_cache(maxsize=64)(Code)


class RunCode:
    """Finds the code behind the calls of one run, and remembers it for that run."""

    def __init__(self) -> None:
        self._python: dict[tuple[object, ...], list[Source]] = {}
        self._in_project: dict[Path, list[str]] = {}
        self._sql_files: dict[object, list[Source]] = {}
        self._origins: dict[tuple[str, object], SqlOrigin | None] = {}

    def of(self, calls: Iterable[UserCall]) -> tuple[Code, list[str]]:
        """With the names of its files, those of the last call first."""
        lists = {
            id(found): found for call in calls for found in (self._sql_file(call), self._modules(call))
        }
        sources = list(dict.fromkeys(one for found in reversed(lists.values()) for one in found))
        return _code(frozenset(sources)), [one.file for one in sources]

    def find(self, literal: Literal, call: UserCall) -> list[sums.Place]:
        """Each place where a call's literal is typed: in its SQL file first, then in its own file.

        If it is typed nowhere, those of the constants that it may be worked out from. A number that
        would be masked has none, as masked literals are compared by what is typed at their places.
        """
        value, sources = literal.value, (*self._sql_file(call), *self._modules(call))
        found = [(one, typed) for one in sources for typed in one.constants.get(value, ())]
        if found or isinstance(value, str) or has_long_number(literal.text) or may_be_salt(literal):
            return found
        return _code(frozenset(sources)).sums.get(value, [])

    def strings(self, call: UserCall) -> Iterator[str]:
        """All that are typed in the code and the configuration behind a call."""
        sources = *self._sql_file(call), *self._modules(call)
        return (value for one in sources for value in one.constants if isinstance(value, str))

    def origin(self, call: UserCall) -> SqlOrigin | None:
        """Where the statement of `spark.sql` is typed."""
        site = call.site
        if not call.sql or not isinstance(site, UserSite):
            return None
        if (key := (call.sql, site.place)) not in self._origins:
            if len(self._origins) > 1000:
                self._origins.clear()
            self._origins[key] = find_origin(
                call.sql, site, self._modules(call), lambda: self._files(site)
            )
        return self._origins[key]

    def _sql_file(self, call: UserCall) -> list[Source]:
        origin = self.origin(call)
        return [origin.source] if origin and origin.source.is_sql else _NOTHING

    def _modules(self, call: UserCall) -> list[Source]:
        if not isinstance(site := call.site, UserSite):
            return _NOTHING
        if (key := (site.sources, len(sys.modules))) not in self._python:
            modules = _reachable([site, *site.callers])
            self._python[key] = [*modules, *self._configuration(site, modules)]
        return self._python[key]

    def _configuration(self, site: UserSite, modules: list[Source]) -> Iterator[Source]:
        """The files that the code or the command line names: `job.yaml`, `f"{env}.yaml"`."""
        texts = (text for one in modules for text in one.constants if isinstance(text, str))
        names = (
            re.sub(r"\{.*?\}", "*", os.path.basename(text))
            for text in (*texts, *sys.argv)
            if _FILE.search(text)
        )
        if patterns := {name.rpartition("=")[2] for name in names}:
            for file in self._project_files(site):
                if constants.is_configuration(checkout.shown(file)) and any(
                    fnmatch(os.path.basename(file), p) for p in patterns
                ):
                    yield source.read(file)

    def has_word(self, word: str, call: UserCall, *, is_hashed: bool = False) -> bool:
        """Whether the code has it or, if `is_hashed`, has it on a line that hashes something."""
        sources = *self._sql_file(call), *self._modules(call)
        return any(word.lower() in (one.hashed_words if is_hashed else one.words) for one in sources)

    def _files(self, site: UserSite) -> list[Source]:
        """The project's SQL. It may be edited while a notebook runs, so it is kept only for a second."""
        if (key := (site.sources, int(time.monotonic()))) not in self._sql_files:
            files = filter(constants.is_sql_file, self._project_files(site))
            self._sql_files = {key: list(map(source.read, files))}
        return self._sql_files[key]

    def _project_files(self, site: UserSite) -> Iterator[str]:
        files = (one.file for one in site.sources if os.path.isabs(one.file))
        for project in dict.fromkeys(map(checkout.project_of, files)):
            if project not in self._in_project:
                self._in_project[project] = list(_text_files(project))
            yield from self._in_project[project]


_NOTHING: list[Source] = []
_by_run: "WeakKeyDictionary[Run, RunCode]" = WeakKeyDictionary()


def of(run: Run) -> RunCode:
    return _by_run.get(run) or _by_run.setdefault(run, RunCode())


def _reachable(chain: list[UserSite]) -> list[Source]:
    """The files of a call and of its callers, and all of the job's own that they import."""
    packages = {site.source: site.package for site in chain}
    own = {site.module.partition(".")[0] for site in chain}

    def imported(importer: Source) -> Iterator[Source]:
        for dots, name in importer.imports:
            above = packages[importer].rsplit(".", dots - 1)[:1] if dots else []
            parts = ".".join(filter(None, [*above, name])).split(".")
            for length in range(1, len(parts) + 1):
                module = getattr(sys.modules.get(".".join(parts[:length])), "__dict__", {})
                file = str(module.get("__file__"))
                is_own = parts[0] in own or not checkout.is_installed(file)
                if file.endswith(".py") and is_own and parts[0] not in sites.LIBRARIES:
                    found = running.get(file) or source.read(file, module)
                    packages.setdefault(found, str(module.get("__package__") or ""))
                    yield found

    running = {one.file: one for one in packages}
    starts = list(packages)
    if any(map(checkout.is_cell, running)):  # Any cell may use any other.
        cells = [file for file, entry in list(linecache.cache.items()) if entry[1:2] == (None,)]
        starts += [source.read(file) for file in cells if checkout.is_cell(file)]
        packages = dict.fromkeys(starts, "") | packages
    return list(dict.fromkeys([*starts, *bottom_up(starts, imported)]))


def _text_files(project: Path) -> Iterator[str]:
    """Those that may be SQL or configuration."""
    for folder, inner, files in itertools.islice(os.walk(project), MAX_FOLDERS):
        inner[:] = sorted(
            name for name in inner if name[0] != "." and "=" not in name and name not in _NOT_CODE
        )
        paths = (
            os.path.join(folder, name)
            for name in sorted(files)
            if constants.is_sql_file(name) or _FILE.search(name)
        )
        yield from (path for path in paths if os.path.isfile(path) and os.path.getsize(path) <= MAX_FILE)
