"""The two versions of the repository, and how they differ."""

import ast
import os
import re
import subprocess
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import product
from pathlib import Path

from spark_lineage import constants, git
from spark_lineage.dryrun.messages import Command, Line
from spark_lineage.errors import ArgumentError, IncompleteError, NotFoundError
from spark_lineage.walk import bottom_up

BASE, HEAD = "base", "head"
_DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")


class Trees:
    def __init__(self, folder: git.Folder, base: str | None, scratch: Path) -> None:
        if not (root := git.ask(folder, "rev-parse", "--show-toplevel").strip()):
            raise ArgumentError(f"{os.path.abspath(folder)} is in no git repository")
        self.folders = {HEAD: Path(root).resolve(), BASE: scratch.resolve() / BASE / Path(root).name}
        self.base = self._commit(base)
        self._export(scratch / "index")
        self._imports = cache(self._imports_in)

    def _git(self, *arguments: str, **variables: str) -> str:
        """Unlike `git.ask`, it must not fail silently: no answer would mean that nothing has changed."""
        command = ["git", "--no-optional-locks", "-C", str(self.folders[HEAD]), *arguments]
        done = subprocess.run(command, capture_output=True, env=os.environ | variables)
        if done.returncode:
            raise IncompleteError(f"git {arguments[0]} failed: {os.fsdecode(done.stderr).strip()}")
        return os.fsdecode(done.stdout)

    def _files(self, command: str, *arguments: str) -> list[str]:
        return self._git(command, "-z", *arguments).split("\0")[:-1]

    def _commit(self, base: str | None) -> str:
        asked: list[tuple[str, ...]]
        if base is not None:
            asked = [("rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}")]
        else:
            asked = [("merge-base", "HEAD", branch) for branch in _DEFAULT_BRANCHES]
        answers = (git.ask(self.folders[HEAD], *one).strip() for one in asked)
        if found := next(filter(None, answers), None):
            return found
        what = f"no commit {base!r}" if base is not None else "no merge base with a default branch"
        raise NotFoundError(f"the repository has {what}: fetch its history, or pass another --base")

    def _export(self, index: Path) -> None:
        """By an index of our own, so that the repository is not touched. What git ignores is shared."""
        head, base = self.folders[HEAD], self.folders[BASE]
        base.mkdir(parents=True)
        self._git("read-tree", self.base, GIT_INDEX_FILE=str(index))
        self._git("checkout-index", "--all", f"--prefix={base}/", GIT_INDEX_FILE=str(index))
        for name in self._files(
            "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"
        ):
            link = base / name
            if link.parent.is_dir() and not link.exists() and "__pycache__" not in name:
                link.symlink_to(head / name)

    @cached_property
    def changed_files(self) -> set[str]:
        edited = self._files("diff", "--name-only", "--no-renames", self.base, "--")
        return {*edited, *self._files("ls-files", "--others", "--exclude-standard")}

    @cached_property
    def edited_files(self) -> frozenset[str]:
        """Without the new ones: new data is most likely what a run on this machine has left."""
        return frozenset(file for file in self.changed_files if (self.folders[BASE] / file).is_file())

    def names_changed_file(self, code: str) -> bool:
        """Whether a string in some code holds the name of a changed file, or builds a path beside it."""
        names = re.findall(r"""["'/=]([\w.-]+)(?=["'/])""", code)
        folders = re.findall(r"""([\w.-]+)(?:/[{*%]|/["']|["']\)? */ )""", code)
        return any(
            path.name in names or (path.parent.name in folders and path.suffix != ".py")
            for path in map(Path, self.changed_files)
        )

    def text(self, side: str, file: str) -> str:
        path = self.folders[side] / file
        return path.read_text("utf-8-sig", "replace") if os.path.isfile(path) else ""

    def constants(self, side: str, file: str) -> dict[tuple[int, int], constants.Typed]:
        """As `Checkout.constants`, with a side in place of a commit."""
        found = constants.in_file(file, self.text(side, file))
        if constants.is_configuration(file):  # It may be kept out of git, and the answer gets posted.
            found = [one._replace(name="secret") for one in found]
        return {(one.line, one.nth): one for one in found}

    @cached_property
    def _new_lines(self) -> dict[str, set[int]]:
        found = {}
        for file in (file for file in self.changed_files if file.endswith(".py")):
            old, new = (map(str.strip, self.text(side, file).split("\n")) for side in (BASE, HEAD))
            had = set(old)
            found[file] = {at for at, line in enumerate(new, 1) if line not in had}
        return found

    @cached_property
    def _changed_functions(self) -> dict[str, Line]:
        """By name, with the first new line of each."""
        return {
            node.name: (file, min(new))
            for file, lines in sorted(self._new_lines.items())
            for node in ast.walk(constants.parse(self.text(HEAD, file)))
            if isinstance(node, ast.FunctionDef)
            if (new := lines.intersection(range(node.lineno, (node.end_lineno or 0) + 1)))
        }

    def _line(self, place: Line) -> str:
        file, line = place
        return "".join(self.text(HEAD, file).split("\n")[line - 1 : line])

    def edit_called_at(self, place: Line) -> Line | None:
        """The first new line in a function that a line of the working tree calls, or makes a UDF of."""
        names = re.findall(r"(\w+)\s*[(,)]", self._line(place))
        return next(filter(None, map(self._changed_functions.get, names)), None)

    def is_changed(self, place: Line) -> bool:
        """Whether a line of the working tree is new, or uses a function or file that has changed."""
        file, line = place
        is_new = line in self._new_lines.get(file, ())
        return is_new or bool(self.edit_called_at(place)) or self.names_changed_file(self._line(place))

    def script_of(self, side: str, command: Command) -> str | None:
        """The file that a job's command starts, if this side has it."""
        if not command.is_module:
            path = Path(os.path.normpath(Path(command.folder, command.target))).as_posix()
            return path if (self.folders[side] / path).is_file() else None
        names = command.target, f"{command.target}.__main__"
        roots = [command.folder, "", "src"]
        found = (file for name in names for file in self._modules(side, name.split("."), roots))
        return next((file for file in found if not file.endswith("__init__.py")), None)

    def imported_by(self, script: str, start: str) -> list[str]:
        """A script of the working tree, and all of the repository's files that it imports.

        `start` is the folder in which its job starts.
        """
        return bottom_up([script], lambda file: self._imports(file, os.path.dirname(script), start))

    def _imports_in(self, file: str, *folders: str) -> list[str]:
        found: list[str] = []
        for dots, name in constants.imports_in(constants.parse(self.text(HEAD, file))):
            above = [folder.as_posix() for folder in Path(file).parents[dots - 1 : dots]]
            roots, parts = above if dots else ["", "src", *folders], name.split(".")
            for side, length in product(self.folders, range(len(parts) + 1)):
                found += self._modules(side, parts[:length], roots)
        return found

    def _modules(self, side: str, parts: list[str], roots: list[str]) -> Iterator[str]:
        for stem in (Path(root, *parts).as_posix() for root in roots):
            files = Path(f"{stem}.py").as_posix(), Path(stem, "__init__.py").as_posix()
            yield from (file for file in files if (self.folders[side] / file).is_file())
