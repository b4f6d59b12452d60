"""Make docs/api.md from the docstrings of the public names: python -m scripts.api_reference"""

import inspect
import re
import typing
from collections.abc import Iterator
from enum import EnumType
from pathlib import Path
from textwrap import dedent

import spark_lineage as spl

PAGE = Path(__file__).parents[1] / "docs" / "api.md"

_INTRODUCTION = """\
# API reference

Every public name, after `import spark_lineage as spl`. `python -m scripts.api_reference` makes
this page from the docstrings, so change those and not the page.

In the examples, `spark` is a SparkSession. The active store has two runs, `monday` and `tuesday`,
of a job that makes `shop.sales` from `shop.orders`. Questions return lists of named tuples, whose
fields [the questions](questions.md) explain.
"""

_CHAPTERS = {
    "Tracking": ("tracking", "capture"),
    "Questions and reports": ("api.questions", "api.reports"),
    "Changing a store": ("api.upkeep",),
    "OpenLineage": ("emitting", "importing"),
    "Stores": ("store",),
    "Graphs": ("query.graph",),
    "Errors": ("errors",),
}


def page() -> str:
    names = [name for name in spl.__all__ if "ipython" not in name]  # IPython calls those itself.
    chapters = {title: [name for name in names if _chapter(name) == title] for title in _CHAPTERS}
    blocks = [_INTRODUCTION.rstrip()]
    rows = (
        f"| {title} | {', '.join(f'[`{name}`](#{name.lower()})' for name in members)} |"
        for title, members in chapters.items()
    )
    blocks.append("\n".join(["| Subject | Names |", "|---|---|", *rows]))
    for title, members in chapters.items():
        blocks += (f"## {title}", *(block for name in members for block in _entry(name)))
    return "\n\n".join(blocks) + "\n"


def _chapter(name: str) -> str:
    module = getattr(spl, name).__module__.removeprefix("spark_lineage.")
    (title,) = (title for title, modules in _CHAPTERS.items() if module.startswith(modules))
    return title


def _entry(name: str) -> Iterator[str]:
    public = getattr(spl, name)
    yield f"### {name}"
    if isinstance(public, EnumType):
        yield f"Members: {', '.join(f'`{member}`' for member in public.__members__)}."
        return
    if inspect.isclass(public) and issubclass(public, Exception):
        bases = " and ".join(f"`{base.__name__}`" for base in public.__bases__)
        yield f"{inspect.cleandoc(public.__doc__ or '')} A subclass of {bases}."
        return
    yield f"```text\nspl.{name}{_signature(public)}\n```"
    text, *sections = re.split(r"\n\n(Args|Raises|Example):\n", inspect.cleandoc(public.__doc__ or ""))
    yield from [text] * (not text.startswith(f"{name}("))  # Python makes one up for a record.
    for title, body in zip(sections[::2], map(dedent, sections[1::2]), strict=True):
        if title == "Example":
            yield f"```pycon\n{body.replace('  # doctest: +SKIP', '')}\n```"
        else:
            items = (item.split(": ", 1) for item in re.split(r"\n(?=\S)", body))
            yield _table("Argument" if title == "Args" else title, dict(items))
    if inspect.isclass(public):
        methods = dict(_methods(public))
        if explained := {call: text for call, text in methods.items() if text}:
            yield _table("Method", explained)
        if others := [f"`{call}`" for call, text in methods.items() if not text]:
            yield f"Further methods: {', '.join(others)}."
    elif fields := _row_fields(public):
        yield f"Each row has {', '.join(f'`{field}`' for field in fields)}."


def _methods(owner: type) -> Iterator[tuple[str, str]]:
    """Without those that only implement their parent's."""
    for name, member in vars(owner).items():
        if inspect.isfunction(member) and not name.startswith("_") and not hasattr(owner.__base__, name):
            yield name + _signature(member), inspect.cleandoc(member.__doc__ or "").split("\n\n")[0]


def _row_fields(function: typing.Any) -> tuple[str, ...]:
    rows = typing.get_args(inspect.signature(function).return_annotation)
    return getattr(rows[0], "_fields", ()) if rows else ()


def _signature(function: typing.Any) -> str:
    shown = (
        each.replace(annotation=each.empty)
        for name, each in inspect.signature(function).parameters.items()
        if name != "self" and not name.startswith("_")
    )
    return re.sub(r"<([\w.]+): [^>]*>", r"\1", str(inspect.Signature(list(shown))))


def _table(heading: str, rows: dict[str, str]) -> str:
    lines = (f"| `{name}` | {' '.join(text.split())} |" for name, text in rows.items())
    return "\n".join([f"| {heading} | Meaning |", "|---|---|", *lines])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
