"""What git knows of a folder. Where it is missing or refuses, the answer is empty."""

import os
import re
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

from spark_lineage import constants

_PATIENCE = 10  # seconds

Folder = str | os.PathLike[str]


def ask(folder: Folder, *arguments: str) -> str:
    import subprocess

    command = ["git", "--no-optional-locks", "-C", os.fspath(folder), *arguments]
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=_PATIENCE)
        return "" if done.returncode else done.stdout.decode("utf-8-sig", errors="replace")
    return ""


class Edit(NamedTuple):
    commit: str
    author: str | None
    file: str
    line: int


class Checkout:
    """The code of past commits. A commit is as an event names it, so it may be a tag, or be absent."""

    def __init__(self, folder: Folder = ".") -> None:
        self._folder = folder
        self._hash, self._files = cache(self._hash_of), cache(self._files_at)
        self._text, self.constants = cache(self._text_of), cache(self._constants_of)

    @cached_property
    def _root(self) -> str:
        return ask(self._folder, "rev-parse", "--show-toplevel").strip()

    def _git(self, *arguments: str) -> str:
        return self._root and ask(self._root, *arguments)

    def _hash_of(self, commit: str) -> str:
        name = f"{commit}^{{commit}}"
        return commit and self._git("rev-parse", "--verify", "--end-of-options", name).strip()

    def _files_at(self, commit: str) -> list[str]:
        return self._git("ls-tree", "-rz", "--name-only", self._hash(commit)).split("\0")

    def _path(self, commit: str, file: str) -> str:
        """A job that ran from a wheel knows its files without the `src/` before them."""
        files = self._files(commit) if self._hash(commit) else []
        found = [file] if file in files else [path for path in files if path.endswith(f"/{file}")]
        return found[0] if len(found) == 1 else ""

    def _text_of(self, commit: str, file: str) -> str:
        path = self._path(commit, file)
        return path and self._git("cat-file", "blob", f"{self._hash(commit)}:{path}")

    def _constants_of(self, commit: str, file: str) -> dict[tuple[int, int], constants.Typed]:
        """By their line, and their place on it."""
        return {(one.line, one.nth): one for one in constants.in_file(file, self._text(commit, file))}

    def line(self, commit: str, file: str, line: int) -> str | None:
        """None also if it gives a value to a name such as `password`."""
        lines = re.split(r"\r\n?|\n", self._text(commit, file))[line - 1 : line]
        if any(one.is_secret and one.line == line for one in self.constants(commit, file).values()):
            return None
        return next((text.strip() for text in lines if text.strip()), None)

    def last_edit(self, since: str, commit: str, file: str, line: int) -> Edit:
        """The commit after `since` that gave a line its text or, if none did, `commit` itself."""
        first, last, path = self._hash(since), self._hash(commit), self._path(commit, file)
        span, lines = f"{first}..{last}" if first else last, f"-L{line},{line}"
        said = first and path and self._git("blame", "--porcelain", "-w", "-M", lines, span, "--", path)
        facts = dict(re.findall(r"(?m)^(\S+) ?(.*)$", said))
        if not said or "boundary" in facts:
            author = last and self._git("log", "-1", "--format=%aN", last).strip()
            return Edit(commit, author or None, file, line)
        found, number = said.split()[:2]
        is_same_file = facts["filename"] == path or facts["filename"].startswith('"')
        name = file if is_same_file else facts["filename"]
        return Edit(commit if found == last else found, facts["author"], name, int(number))
