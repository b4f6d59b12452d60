"""The two versions of the repository, and how they differ."""

import ast
import os
import re
import subprocess
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from spark_lineage import constants, git
from spark_lineage.dryrun.messages import Command, Line
from spark_lineage.errors import ArgumentError, NotFoundError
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

    def _git(self, *arguments: str) -> str:
        return git.ask(self.folders[HEAD], *arguments)

    def _commit(self, base: str | None) -> str:
        asked: list[tuple[str, ...]]
        if base is not None:
            asked = [("rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}")]
        else:
            asked = [("merge-base", "HEAD", branch) for branch in _DEFAULT_BRANCHES]
        if found := next(filter(None, (self._git(*one).strip() for one in asked)), None):
            return found
        what = f"no commit {base!r}" if base is not None else "no merge base with a default branch"
        raise NotFoundError(f"the repository has {what}: fetch its history, or pass another --base")

    def _export(self, index: Path) -> None:
        """By an index of our own, so that the repository is not touched. What git ignores is shared."""
        head, base = self.folders[HEAD], self.folders[BASE]
        base.mkdir(parents=True)
        for command in (["read-tree", self.base], ["checkout-index", "--all", f"--prefix={base}/"]):
            subprocess.run(
                ["git", "-C", head, *command],
                check=True,
                env=os.environ | {"GIT_INDEX_FILE": str(index)},
            )
        ignored = self._git(
            "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
        )
        for name in filter(None, ignored.split("\0")):
            if (
                (base / name).parent.is_dir()
                and not (base / name).exists()
                and "__pycache__" not in name
            ):
                (base / name).symlink_to(head / name)

    @cached_property
    def changed_files(self) -> set[str]:
        edited = self._git("diff", "--name-only", "--no-renames", "-z", self.base, "--")
        new = self._git("ls-files", "-z", "--others", "--exclude-standard")
        return set(filter(None, (edited + new).split("\0")))

    def text(self, side: str, file: str) -> str:
        path = self.folders[side] / file
        return path.read_text("utf-8-sig", "replace") if path.is_file() else ""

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
    def _changed_functions(self) -> set[str]:
        return {
            node.name
            for file, lines in self._new_lines.items()
            for node in ast.walk(constants.parse(self.text(HEAD, file)))
            if isinstance(node, ast.FunctionDef)
            if not lines.isdisjoint(range(node.lineno, (node.end_lineno or 0) + 1))
        }

    def is_changed(self, place: Line) -> bool:
        """Whether a line of the working tree is new, or calls a function that has a new one."""
        file, line = place
        called = re.findall(r"(\w+)\(", "".join(self.text(HEAD, file).split("\n")[line - 1 : line]))
        return line in self._new_lines.get(file, ()) or not self._changed_functions.isdisjoint(called)

    def script_of(self, side: str, command: Command) -> str | None:
        """The file that a job's command starts, if this side has it."""
        if not command.is_module:
            path = Path(os.path.normpath(command.target)).as_posix()
            return path if (self.folders[side] / path).is_file() else None
        names = command.target, f"{command.target}.__main__"
        found = (file for name in names for file in self._modules(side, name.split("."), ("", "src")))
        return next((file for file in found if not file.endswith("__init__.py")), None)

    def imported_by(self, script: str) -> list[str]:
        """A script of the working tree, and all of the repository's files that it imports."""
        roots = "", "src", os.path.dirname(script)

        def imports(file: str) -> Iterator[str]:
            for dots, name in constants.imports_in(constants.parse(self.text(HEAD, file))):
                above = Path(file).parents[dots - 1 : dots]
                places = [folder.as_posix() for folder in above] if dots else roots
                parts = name.split(".")
                for side, length in ((s, n) for s in self.folders for n in range(len(parts) + 1)):
                    yield from self._modules(side, parts[:length], places)

        return bottom_up([script], imports)

    def _modules(self, side: str, parts: list[str], roots: tuple[str, ...] | list[str]) -> Iterator[str]:
        for stem in (Path(root, *parts).as_posix() for root in roots):
            files = Path(f"{stem}.py").as_posix(), Path(stem, "__init__.py").as_posix()
            yield from (file for file in files if (self.folders[side] / file).is_file())
