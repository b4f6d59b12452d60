"""Edits to the text of a warehouse's files. Only running them shows what they do."""

import ast
import re
from typing import NamedTuple


class Edit(NamedTuple):
    kind: str
    files: dict  # the new text of each that it changes
    jobs: list  # the names of those whose code it changes


def _swap(*pairs):
    """A pattern that finds the first of each pair, and what puts the second in its place."""
    others = dict(pairs)
    return "|".join(map(re.escape, others)), lambda found: others[found[0]]


_NAME = r"(?!id\b)[a-z]+(?:_\d+)?"
KINDS = {
    "number": (r"(?<![\w.\[%-])(?!256)\d+(?=[ ,)\].DL\"\n])", lambda found: str(int(found[0]) + 1)),
    "string": (
        r"""(?<=["'])(DE|FR|none|abroad|given|missing|gold|unknown|pepper|no\. |[-!xE])(?=["'])""",
        lambda found: {"DE": "US", "FR": "DE", "-": "+"}.get(found[0], f"{found[0]}z"),
    ),
    "operator": _swap(
        *((" + ", " - "), (" > ", " <= "), (" != ", " == "), (" <> ", " = "), (" < ", " >= ")),
        *((" / ", " * "), (".isNull()", ".isNotNull()"), ("IS NOT NULL", "IS NULL")),
    ),
    "function": _swap(
        *(("F.max(", "F.min("), ("F.sum(", "F.max("), ("upper(", "lower("), ("lower(", "upper(")),
        *(("F.desc(", "F.asc("), ("countDistinct(", "count("), ("F.rank(", "F.dense_rank(")),
        *(("SELECT max(", "SELECT min("), ("explode_outer", "explode"), (".strip()", ".title()")),
    ),
    "join": _swap(
        *(('"inner"', '"left"'), ('"left"', '"inner"'), ('"left_semi"', '"left_anti"')),
        *(("LEFT ANTI", "LEFT SEMI"), ('F.col("b.', 'F.col("a.')),
    ),
    "rows": _swap(
        *((".distinct()", ""), ("UNION ALL", "UNION"), ("exceptAll(", "subtract(")),
        *((".rollup(", ".groupBy("), ("df.write", "df.limit(2).write"), (".dropna()", "")),
        ("df.write", "df.orderBy('id').limit(0).write"),
        ("WHEN MATCHED AND s.id = 3 THEN DELETE", "WHEN MATCHED AND s.id = 3 THEN UPDATE SET *"),
    ),
    "lost condition": (r"(?m)df = df\.(filter|where|dropna|fillna)\(.*\)$|WHERE id \S+ \d$", ""),
    "lost mask": _swap(("F.md5(", "F.trim("), ("mask(", "concat("), ("sha1(", "trim(")),
    "mode": _swap(
        *(('mode("append")', 'mode("overwrite")'), ('mode("overwrite")', 'mode("append")')),
        *(("INSERT INTO", "INSERT OVERWRITE"), ("overwrite=True", "overwrite=False")),
    ),
    "option": _swap(("header=True", 'header=True, nullValue="DE"'), ("header=False", "header=True")),
    "swapped lines": (r"(?m)^( *df = df\..*\))\n( *df = df\.(?!select).*\))$", r"\2\n\1"),
    "lost statement": (r'spark\.sql\("TRUNCATE .*', "pass"),
    "other day": (r'(?<=/)\{day\}(?=")', "2027-03-01"),
    "column order": (rf'(?<=select\()("id"), ("{_NAME}")', r"\2, \1"),
    # The rest may make this job, or a later one, fail in analysis.
    "dropped column": (rf'(?m)(?<="), "{_NAME}"(?=(, "\w+")*\)$)|(?<=\w), {_NAME}(?=,|$)', ""),
    "renamed column": (
        rf'(?<=, )"({_NAME})"(?=(, "\w+")*\)\n *df\.write)',
        r'F.col("\1").alias("\1_new")',
    ),
    "retyped column": (
        rf'(?<=select\("id", )"({_NAME})"',
        r'F.array("\1").alias("\1")',
    ),
    "ambiguous name": (
        rf'\.drop\("{_NAME}".*\)(?=\n.*join)|(?<=, )"id"(?=, "(inner|left)"\))',
        lambda found: 'df["id"] == other["id"]' if found[0] == '"id"' else "",
    ),
}


def mutate(warehouse, random, kinds=tuple(KINDS)):
    """One edit, of a kind that some file offers a place for. None if there is no such place."""
    for kind in random.sample(kinds, len(kinds)):
        pattern, new = KINDS[kind]
        places = [
            (file, found)
            for file, text in warehouse.files.items()
            for found in re.finditer(pattern, text)
            if _users(warehouse, file, found.start())
        ]
        if places:
            file, found = random.choice(places)
            text, start = found.string, found.start()
            piece = new(found) if callable(new) else found.expand(new)
            edited = text[:start] + piece + text[found.end() :]
            return Edit(kind, {file: edited}, _users(warehouse, file, start))
    return None


def _users(warehouse, file, at):
    """The jobs that run this place of a file."""
    word = file.rpartition("/")[2].partition(".")[0]
    if file == "common.py":
        word = re.findall(r"(?m)^def (\w+)", "def with_net\n" + warehouse.files[file][:at])[-1]
        if word in ("session", "statement"):
            return []
    return [
        j.name for j in warehouse.jobs if re.search(rf"\b{word}\b", j.name + " " + warehouse.code_of(j))
    ]


def undeclared(warehouse, name, path):
    """Takes a column or field out of the schemas that the readers of a dataset give."""
    dataset = warehouse.datasets[name]

    def shortened(found):
        columns = re.findall(r"\w+ (?:\w+<.*?>|\w+)", found[0])
        if dataset.layout != "json":
            del columns[list(dataset.columns).index(path[0])]
        for at, column in enumerate(columns):
            if column.startswith(f"{path[0]} ") and dataset.layout == "json":
                field = rf"\b{path[-1]} \w+, |, {path[-1]} \w+"
                columns[at] = re.sub(field, "", column, count=1) if path[1:] else ""
        return ", ".join(filter(None, columns))

    pattern = rf'(?<=schema\(")[^"]*(?="\)\.\w+\(f"\{{root\}}/data/{name}\b)'
    texts = {file: re.sub(pattern, shortened, text) for file, text in warehouse.files.items()}
    edited = {file: text for file, text in texts.items() if text != warehouse.files[file]}
    return Edit("schema", edited, [file.removesuffix(".py") for file in edited])


def move(warehouse, random):
    """An edit that changes what no job does. Only one job is run with it."""
    job, files = random.choice(warehouse.jobs).name, warehouse.files
    text, common = files[f"{job}.py"], files["common.py"]
    match kind := random.choice(["comments", "layout", "other module", "renamed variable"]):
        case "comments":
            edited = {
                file: ("-- Reviewed.\n\n" if file.endswith(".sql") else "# Reviewed.\n\n") + old
                for file, old in files.items()
            }
        case "layout":
            edited = {f"{job}.py": ast.unparse(ast.parse(text)).replace("\n", "\n\n") + "\n"}
        case "other module":
            before, formulas = common.split("def with_net")
            edited = {
                "common.py": before.replace("VAT = 1.19", "from formulas import *"),
                "formulas.py": f"from pyspark.sql import functions as F\n\nVAT = 1.19\ndef with_net{formulas}",  # noqa: E501
            }
        case _:
            edited = {f"{job}.py": re.sub(r"\bdf\b", "frame", text)}
    return Edit(kind, edited, [job])
