"""Which version of a table a leaf reads. A plan's text does not say, so we take it from the request.

One statement may read two versions of a table. To tell their leaves apart, our copy of it has a sample
of all rows after each version. That changes no name, and its seed shows in the text.
"""

import re
from typing import Any

from spark_lineage.capture import sql_tables
from spark_lineage.capture.connect import eager
from spark_lineage.capture.connect.eager import root_of
from spark_lineage.capture.connect.requests import Unreadable
from spark_lineage.capture.connect.text import Line
from spark_lineage.capture.sql_call import SqlCall
from spark_lineage.model import Version
from spark_lineage.plan import versions
from spark_lineage.plan.sql_tokens import Tokens, Unrecognized

_SEED = 2_100_000_000
MAY_ASK = re.compile(rb"(?i)\bof\b|\bwith\s*\(|@[v\d]")
"""Text without this asks for no version, and is not parsed."""


class TimeTravel:
    def __init__(self, spark: Any) -> None:
        self._ask = SqlCall(spark, "").value
        self._marked: list[Version] = []
        self._leaves: dict[Line, Version] = {}

    def mark(self, relation: Any) -> None:
        """Change the SQL in a relation of our copy."""
        for part in eager.parts(relation, "ExpressionString"):
            part.expression = self._with_samples(part.expression)
        root = root_of(relation)
        if root.HasField("sql"):
            root.sql.query = self._with_samples(root.sql.query)

    def _with_samples(self, text: str) -> str:
        if not MAY_ASK.search(text.encode(errors="replace")):
            return text
        tokens, pieces, done = Tokens.of(text, self._ask), [], 0
        words = tokens.words
        clauses = {
            at
            for at, word in enumerate(words)
            if word in versions.CLAUSES and words[at + 1 : at + 3] == ["as", "of"]
        }
        for start in sql_tables.starts(words):
            try:
                version, rest = _asked_for(tokens[start:])
            except Unrecognized:
                continue
            clauses -= set(range(start, len(tokens) - len(rest)))
            if version and rest.word(0) == "tablesample":
                raise Unreadable("it takes a sample of a table's earlier version")
            if version:
                end, seed = tokens[: len(tokens) - len(rest)].end, _SEED + len(self._marked)
                pieces += [text[done:end], f" TABLESAMPLE (100 PERCENT) REPEATABLE ({seed}) "]
                self._marked.append(version)
                done = end
        if clauses:
            raise Unreadable("its text does not say of which table it reads an earlier version")
        return "".join(pieces) + text[done:]

    def unmark(self, line: Line) -> None:
        """Make one of our samples an operator that changes nothing, and note its leaf."""
        seed = line.kind == "Sample" and re.search(r"\b21\d{8}\b", line.text)
        if seed and int(seed[0]) - _SEED < len(self._marked):
            line.kind = "Subquery"
            while line.children and line.kind != "View":
                line = line.children[0]
            self._leaves[line] = self._marked[int(seed[0]) - _SEED]

    def of(self, line: Line, relation: Any) -> Version | None:
        """`relation` is the part of the client's plan that the leaf came from."""
        if line in self._leaves or not relation or not relation.HasField("read"):
            return self._leaves.get(line)
        read, ask = relation.read, self._ask
        given = read.named_table if read.HasField("named_table") else read.data_source
        options = {key.lower(): value for key, value in given.options.items()}
        path = read.named_table.unparsed_identifier.rstrip("`") or next(
            iter(given.paths), options.get("path", "")
        )
        return versions.of_options(options, ask) or versions.of_path(path, ask)[1]


def _asked_for(table: Tokens) -> tuple[Version | None, Tokens]:
    """The version of the table that `table` starts with, and what follows it."""
    name, rest = table.name()
    version, rest = versions.of_clause(rest)
    if rest.starts_with("with", "("):
        version = version or versions.of_options(rest[1:].options(), table.ask)
        rest = rest[1:].group()[1]
    return version or versions.of_path(name[-1], table.ask)[1], rest
