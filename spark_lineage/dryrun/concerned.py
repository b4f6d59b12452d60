"""Which jobs a change concerns."""

import re
from collections.abc import Iterable

from spark_lineage.dryrun import settings
from spark_lineage.dryrun.jobs import Job
from spark_lineage.dryrun.trees import HEAD, Trees

_LOADS_CODE = re.compile(r"importlib|pkgutil|runpy|__import__|\bexec\(|sys\.path|addPyFile")
_OPENS_FILES = re.compile(r"open\(|read_\w+\(|Parser\(|get_template")
_WRITES = re.compile(r"\.write(Stream|To)?\s*[.(\\](?<!write\()|spark\.sql\(")
_ABOUT_THE_PROJECT = re.compile(
    rf"(?i).*\.(md|rst|png|jpg|svg|lock|pyc)|(.*/)?(LICENSE|\.git\w+)(/.*)?|{settings.FILE}"
)
_TEST_OR_TOOL = re.compile(r"(?i)(.*/)?(\.\w.*/|tests?/|docs?/|test_|conftest).*\.py")


def is_edited(job: Job, trees: Trees) -> bool:
    return len(set(job.commands.values())) > 1 or not trees.changed_files.isdisjoint(job.files)


def may_be_edited(jobs: list[Job], trees: Trees) -> set[Job]:
    """The jobs that may open a changed file. Only trying them can tell, as any library may open one."""
    imported = {file for job in jobs for file in job.files if file.endswith(".py")}
    any_job_may_open = any(
        not (_ABOUT_THE_PROJECT.fullmatch(file) or _TEST_OR_TOOL.fullmatch(file))
        for file in trees.changed_files - imported
    )
    has_new_code = any(file.endswith(".py") for file in trees.changed_files)

    def may_be(job: Job) -> bool:
        code = _code(job, trees)
        if job.commands:
            return any_job_may_open or bool(has_new_code and _LOADS_CODE.search(code))
        # It cannot be tried, so it would be `not_checked` in almost every pull request.
        return any_job_may_open and bool(_OPENS_FILES.search(code) or _LOADS_CODE.search(code))

    return {job for job in jobs if may_be(job) or names_changed_file(job, trees)}


def names_changed_file(job: Job, trees: Trees) -> bool:
    return trees.names_changed_file(_code(job, trees))


def _code(job: Job, trees: Trees) -> str:
    """With its arguments, as if they were typed there."""
    arguments = [command.arguments for command in job.commands.values()]
    return "\n".join([str(arguments), *(trees.text(HEAD, file) for file in job.files)])


def unlisted_scripts(jobs: list[Job], trees: Trees, opened: Iterable[str]) -> list[str]:
    """The changed files that write with Spark, but that no job is known to run."""
    others = trees.changed_files.difference(opened, *(job.files for job in jobs))
    scripts = (file for file in others if file.endswith(".py") and not _TEST_OR_TOOL.fullmatch(file))
    return sorted(file for file in scripts if _WRITES.search(trees.text(HEAD, file)))
