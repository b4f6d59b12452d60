"""The table `[tool.spark-lineage]` of a repository's pyproject.toml."""

import posixpath
import shlex
import tomllib
from typing import Any, NamedTuple

from spark_lineage.dryrun.messages import Command
from spark_lineage.errors import ArgumentError

FILE = "pyproject.toml"
_OPTIONS = {"--files": "spark.files", "--py-files": "spark.submit.pyFiles"}  # of spark-submit


class Settings(NamedTuple):
    jobs: dict[str, Command]
    allow: dict[str, list[str]]  # by lower-case tag


def settings_in(text: str) -> Settings:
    try:
        table = tomllib.loads(text).get("tool", {}).get("spark-lineage", {})
        if unknown := table.keys() - Settings._fields:
            raise ValueError(f"[tool.spark-lineage] has no setting {min(unknown)!r}")
        jobs = {name: _command(name, line) for name, line in table.get("jobs", {}).items()}
        return Settings(
            jobs, {tag.lower(): _names(tag, names) for tag, names in table.get("allow", {}).items()}
        )
    except (ValueError, AttributeError) as error:
        raise ArgumentError(f"{FILE}: {error}") from None


def _command(job: str, line: Any) -> Command:
    words, settings = shlex.split(line) if isinstance(line, str) else [], {}
    folder = ""
    if words[:1] == ["cd"] and words[2:3] == ["&&"]:
        folder, words = posixpath.normpath(words[1]), words[3:]
    if folder.partition("/")[0] == ".." or folder.startswith("/"):
        raise ValueError(f"the job {job!r} must start in a folder of the repository")
    program = words.pop(0) if words and words[0] in ("spark-submit", "python", "python3") else ""
    while program == "spark-submit" and words[1:] and words[0].startswith("--"):
        if "=" in words[0]:  # as in --master=yarn
            words[:1] = words[0].split("=", 1)
        option, value, *words = words
        if option == "--conf":
            key, _, value = value.partition("=")
            settings[key] = value
        elif option in _OPTIONS:
            settings[_OPTIONS[option]] = value
    if is_module := words[:1] == ["-m"]:
        words = words[1:]
    if not words or words[0].startswith("-") or words[0] == "cd" or "&&" in words:
        raise ValueError(
            f'the job {job!r} needs a line such as "jobs/load.py --day 1" or "-m shop.load"'
        )
    return Command(words[0], tuple(words[1:]), is_module, tuple(settings.items()), folder)


def _names(tag: str, names: Any) -> list[str]:
    names = [names] if isinstance(names, str) else names
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError(f"what is allowed for {tag!r} must be a list of names")
    return names
