"""The table `[tool.spark-lineage]` of a repository's pyproject.toml."""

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
    words, settings = shlex.split(line) if isinstance(line, str) else [], dict[str, str]()
    if words[:1] == ["spark-submit"]:
        words = words[1:]
        while words[1:] and words[0].startswith("--"):
            key, value = (
                words[1].partition("=")[::2]
                if words[0] == "--conf"
                else (_OPTIONS.get(words[0]), words[1])
            )
            words, settings = words[2:], settings | ({key: value} if key else {})
    words = words[words[:1] in (["python"], ["python3"]) :]
    if not words or words == ["-m"] or (words[0].startswith("-") and words[0] != "-m"):
        raise ValueError(
            f'the job {job!r} needs a line such as "jobs/load.py --day 1" or "-m shop.load"'
        )
    return Command(
        words[words[0] == "-m"],
        tuple(words[1 + (words[0] == "-m") :]),
        words[0] == "-m",
        tuple(settings.items()),
    )


def _names(tag: str, names: Any) -> list[str]:
    names = [names] if isinstance(names, str) else names
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError(f"what is allowed for {tag!r} must be a list of names")
    return names
