"""The repository's jobs, what the store says of each, and which of them a change concerns."""

import ast
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from spark_lineage import constants, naming
from spark_lineage.dryrun import settings
from spark_lineage.dryrun.messages import Command, Habits
from spark_lineage.dryrun.trees import BASE, HEAD, Trees
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Action, Domain, Event
from spark_lineage.query.definitions import is_scratch

_OPENS_FILES = re.compile(
    r"open\(|read_\w+\(|import_module|__import__|resources|Parser\(|exec\(|run_\w+\(|get_template|sys\.path"
)
_WRITES = re.compile(r"\.write(Stream|To)?\s*[.(\\](?<!write\()|spark\.sql\(")
_NO_JOB_READS = re.compile(
    r"(?i)(.*/)?(\.\w.*/|tests?/|docs?/|test_|conftest).*|.*\.(md|rst|png|jpg|svg|lock|pyc)|(.*/)?(LICENSE|\.git\w+)"
)


@dataclass(eq=False)
class Job:
    name: str
    commands: dict[str, Command]  # for each side that has it
    events: list[Event] = field(default_factory=list)  # of its last real run
    reads: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)

    @property
    def recorded_as(self) -> str:
        return self.events[0].job if self.events else self.name

    @cached_property
    def files(self) -> set[str]:
        """Those that its last real run is known to have used."""
        sites = (site for e in self.events for call in e.calls for site in (call.site, *call.callers))
        return {site.file for site in sites if site} | {
            step.file for e in self.events for step in e.steps
        }

    @cached_property
    def habits(self) -> Habits:
        steps = ((step, e.call(step.call)) for e in self.events for step in e.steps)
        pivoted = (step.column for step, call in steps if "pivot" in call.operation and step.column)
        queries = (call.returned for event in self.events for call in event.calls if call.returned)
        tables = (name for name in self.reads | self.writes if not naming.is_path(name))
        catalogs = Counter(naming.split(name)[0] for name in tables)
        catalog = (
            ""
            if naming.DEFAULT_CATALOG in catalogs
            else max(catalogs, key=catalogs.__getitem__, default="")
        )
        facts = self.events[0].engine if self.events else ()
        given = {key: value for key, value in facts if key.startswith("spark.sql.")}
        found: dict[str, list[str]] = {}
        for event in (event for event in self.events if event.action is Action.READ and event.value):
            if (site := event.call(-1).site) and any(
                s.dataset.domain is not Domain.MEMORY for s in event.sources
            ):
                found.setdefault(site.function, []).append(event.value)
        return Habits(
            given, catalog, tuple(dict.fromkeys(pivoted)), found, tuple(dict.fromkeys(queries))
        )


def jobs_of(index: Index, trees: Trees) -> list[Job]:
    """In the order in which they last ran. Those that never have come last."""
    lines = {side: settings.settings_in(trees.text(side, settings.FILE)).jobs for side in (HEAD, BASE)}
    jobs = {name: Job(name, {}) for side in lines for name in lines[side]}
    for job in jobs.values():
        either = lines[HEAD].get(job.name) or lines[BASE][job.name]
        job.commands = {side: lines[side].get(job.name, either) for side in lines}
    for name, events in _last_runs(index).items():
        command = _command_of(events, trees)
        script = command and (trees.script_of(HEAD, command) or trees.script_of(BASE, command))
        same = (
            j
            for j in list(jobs.values())
            if script and script in (trees.script_of(s, c) for s, c in j.commands.items())
        )
        job = (
            jobs.get(name)
            or next(same, None)
            or Job(name, dict.fromkeys(lines, command) if command else {})
        )
        job.events += events
        if job.commands or any(
            (trees.folders[BASE] / file).is_file() for file in Job("", {}, events).files
        ):
            jobs[job.name] = job
    for job in jobs.values():
        _learn_datasets(index, job)
        is_listed = job.name in lines[HEAD]
        job.commands = {
            s: c
            for s, c in job.commands.items()
            if trees.script_of(s, c) or (is_listed and s == HEAD) or _is_installed(c)
        }
    return sorted(jobs.values(), key=lambda job: job.events[0].time if job.events else float("inf"))


def _is_installed(command: Command) -> bool:
    return not command.is_module and not re.search(r"/|\.py$", command.target)


def _last_runs(index: Index) -> dict[str, list[Event]]:
    newest: dict[str, tuple[float, str]] = {}
    for reader in index.all_readers():
        for entry, _ in index.runs_of(reader):
            if entry.run_id and not index.forgotten(entry):
                newest[entry.head.job] = max(
                    newest.get(entry.head.job, (0, "")), (entry.time, entry.run_id)
                )
    runs = {run: index.run_events(run) + index.run_reads(run) for _, run in set(newest.values())}
    return {job: [event for event in runs[run] if event.job == job] for job, (_, run) in newest.items()}


def _command_of(events: list[Event], trees: Trees) -> Command | None:
    """The outermost of the repository's lines that was in no function shows the script."""
    calls = (event.call(-1) for event in events)
    for site in (site for call in calls for site in (*reversed(call.callers), call.site) if site):
        path = PurePosixPath(site.file)
        file = next(
            (f for f in (site.file, f"src/{path}") if trees.text(BASE, f) or trees.text(HEAD, f)), ""
        )
        if (
            file.endswith(".py")
            and site.function.rpartition(".")[2] == path.stem
            and site.function.count(".") in (0, len(path.parts) - 1)
        ):
            tree = constants.parse(trees.text(HEAD, file) or trees.text(BASE, file))
            is_module = any(isinstance(node, ast.ImportFrom) and node.level for node in ast.walk(tree))
            return (
                Command(file.removeprefix("src/")[:-3].replace("/", "."), is_module=True)
                if is_module
                else Command(file)
            )
    return None


def _learn_datasets(index: Index, job: Job) -> None:
    for event in job.events:
        reads, writes = datasets_of(index, event)
        job.reads |= reads
        job.writes |= writes


def datasets_of(index: Index, event: Event) -> tuple[set[str], set[str]]:
    """What an event reads, with the tables behind any view, and what it leaves behind."""
    stored = (source.dataset for source in event.sources if source.dataset.domain is not Domain.MEMORY)
    reads = (read for one in stored for read in index.reads_of(one, event.time, event.run_id))
    names = [read.content.name if read.is_below else read.dataset.name for read in reads]
    names += (one.dataset for one in event.named)
    for name in names:
        content = index.last(name).content
        if content.shown.domain is Domain.VIEW and content.writes:
            names += (below for below in content.writes[-1].entry.head.sources if below not in names)
    leaves = event.kind and not is_scratch(index, event)
    return {index.last(name).content.name for name in names}, {
        index.last(event.target.name).content.name
    } if leaves else set()


def is_edited(job: Job, trees: Trees) -> bool:
    return len(set(job.commands.values())) > 1 or not trees.changed_files.isdisjoint(_files(job, trees))


def may_be_edited(job: Job, trees: Trees, others: list[Job]) -> bool:
    """Whether only running it can tell, as a file has changed that no job is known to use."""
    known = {file for other in others for file in _files(other, trees) if file.endswith(".py")}
    unclaimed = (
        file
        for file in trees.changed_files - known - {settings.FILE}
        if not _NO_JOB_READS.fullmatch(file)
    )
    return any(unclaimed) and any(
        _OPENS_FILES.search(trees.text(HEAD, file)) for file in _files(job, trees)
    )


def unlisted_scripts(trees: Trees, jobs: list[Job], opened: set[str]) -> list[str]:
    """The changed files that use Spark, but that no job is known to run."""
    known = opened.union(*(_files(job, trees) for job in jobs))
    others = (file for file in trees.changed_files - known if not _NO_JOB_READS.fullmatch(file))
    return sorted(
        file for file in others if file.endswith(".py") and _WRITES.search(trees.text(HEAD, file))
    )


def _files(job: Job, trees: Trees) -> set[str]:
    scripts = filter(None, (trees.script_of(side, command) for side, command in job.commands.items()))
    recorded = {name for file in job.files for name in (file, f"src/{file}") if file}
    starts = {*scripts, *(file for file in recorded if file.endswith(".py"))}
    given = (value.split(",") for command in job.commands.values() for _, value in command.settings)
    return recorded.union(*given) | {file for script in starts for file in trees.imported_by(script)}
