"""One call of `spark.sql`: its text, and the values that Spark fills into it."""

import itertools
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from spark_lineage import sql_text
from spark_lineage.capture import catalogs, remote_lookup, worker
from spark_lineage.plan import sql_statements
from spark_lineage.plan.sql_tokens import Tokens, Unrecognized

_SETTING = re.compile(r"\$\{(?:(?:spark|sparkconf|hivevar|hiveconf):)?([^\s:{}]+)\}")


@dataclass
class SqlCall:
    spark: Any
    text: str
    parameters: Any = None  # for `:name` or `?`
    placeholders: dict[str, Any] = field(default_factory=dict)  # for `{name}`
    is_complete: bool = True  # False if it has parameters whose values we do not have
    _values: dict[str, str] = field(default_factory=dict)

    @cached_property
    def tokens(self) -> Tokens:
        """With `${settings}` filled in and each `?` named, so that a part of it can be used alone."""
        text = _SETTING.sub(
            lambda found: catalogs.of(self.spark).setting(found[1]) or found[0], self.text
        )
        if isinstance(self.parameters, list | tuple):
            marks = [token.start for token in sql_text.tokens(text) if token.text == "?"]
            pieces = [text[a + 1 : b] for a, b in itertools.pairwise([-1, *marks, len(text)])]
            text = "".join(f"{piece} :_{at} " for at, piece in enumerate(pieces[:-1])) + pieces[-1]
        tokens = Tokens.of(text, self.value)
        return tokens if self.is_complete else tokens.unaided()

    @cached_property
    def _by_name(self) -> dict[str, Any]:
        if isinstance(self.parameters, list | tuple):
            return {f"_{at}": value for at, value in enumerate(self.parameters)}
        return self.parameters or {}

    def executed(self) -> "SqlCall":
        """The statement that an EXECUTE IMMEDIATE runs, where we can tell. Otherwise this one."""
        if sql_statements.verb_of(self.text) == "execute":
            with suppress(Unrecognized):
                text, has_parameters = sql_statements.executed_text(self.tokens)
                return SqlCall(self.spark, text, is_complete=not has_parameters)
        return self

    def dataframe(self, query: str) -> Any:
        """A query made of parts of `tokens`."""
        if not sql_statements.is_query(query):
            raise Unrecognized
        if self._by_name or self.placeholders or not catalogs.is_remote(self.spark):
            return self.spark.sql(query, *[self._by_name] * bool(self._by_name), **self.placeholders)
        return remote_lookup.unchecked(self.spark, query)

    def value(self, expression: str) -> str:
        """The string that a constant expression gives."""
        if expression not in self._values:
            value = self._by_name.get(expression[1:]) if expression.startswith(":") else None
            if not isinstance(value, str):  # On the worker, whose errors PySpark does not log.
                ask = partial(self._evaluate, expression)
                value = ask() if worker.is_current() else worker.finish(worker.submit(ask))
            if not isinstance(value, str):
                raise Unrecognized
            self._values[expression] = value
        return self._values[expression]

    def _evaluate(self, expression: str) -> object:
        """VALUES takes only constants, and Spark answers it without a job."""
        with suppress(Exception):
            return self.dataframe(f"VALUES ({expression})").collect()[0][0]
        return None
