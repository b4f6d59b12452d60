"""The text of one event, with each literal shown or masked as `masking.policy` says."""

import re
import zlib
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

from spark_lineage import naming, urls
from spark_lineage.masking import policy, sql
from spark_lineage.masking.names import fits
from spark_lineage.masking.policy import Keep, Literal, Provenance, Use
from spark_lineage.model import MASK, Constant, Dataset, Source
from spark_lineage.plan.column_names import ColumnNames
from spark_lineage.plan.values import SQL_OPERATIONS, Formula, Name, Read, TypeName, UserCall
from spark_lineage.walk import bottom_up

MAX_FORMULA = 50_000
MAX_STATEMENT = 200_000
MAX_ARGUMENT = 500

_API_WORD = re.compile(
    r"\*|overwrite|append|ignore|error(ifexists)?|complete|update|true|false|any|all|inner|cross|semi|anti"
    r"|(left|right|full)?_?(outer|semi|anti)?|parquet|csv|json|orc|avro|text|xml|jdbc|delta|iceberg|kafka"
    r"|string|(tiny|small|big)?int|long|double|float|boolean|date|timestamp|binary|decimal(\([\d, ]+\))?"
)
_PLACEHOLDER = r"\{[\w.…]*\}|%(?:\(\w+\))?[sd]"
_DECIDES = re.compile(r"CASE|^if$| (IN|R?I?LIKE|[!<>]?=) ")
_CLAUSE = re.compile(r"^(WHERE|HAVING|GROUP BY|ORDER BY|LIMIT|[A-Z ]*JOIN ON) ")


class Job(NamedTuple):
    """What masking needs to know of the job that an event comes from."""

    keep: Keep
    provenance: Callable[[Literal, UserCall], Provenance]
    # The columns that the store has for a dataset, from each writer that masked some of their names.
    written: Callable[[Dataset], Iterable[Sequence[str]]] = lambda dataset: ()
    functions: Container[str] = ()  # Spark's own
    # The file and line of a place in the statement of a call, if they are known.
    sql_line: Callable[[UserCall, int], tuple[str, int] | None] = lambda call, offset: None
    # Where a literal is typed: as near as may be to a file and line, which are those of its formula.
    constant: Callable[[Literal, UserCall, str, int], Constant | None] = lambda *_: None
    # The name of data that a call makes on the driver, given its columns.
    data_name: Callable[[UserCall, Sequence[str]], str | None] = lambda call, columns: None
    # Whether the code behind a call has a word or, with `is_hashed`, has it where it hashes something.
    has_word: Callable[..., bool] = lambda word, call, is_hashed=False: False
    # In a dry run, what stands for a masked literal's rank. It is 0 for one that is not to be compared.
    digest: Callable[[Literal], int] = lambda literal: 0
    # Is told each date of a formula that is expected to differ from one run to the next.
    on_date: Callable[[str], None] = lambda text: None


class ColumnArgument:
    """Stands for a Column among a call's arguments: asking the JVM for its text would cost a call."""


class Masked:
    """Everything in an event that the job typed or computed goes through one of these methods."""

    def __init__(
        self,
        job: Job,
        formulas: list[Formula],
        calls: list[UserCall],
        target: Dataset,
        sources: Sequence[Source],
    ) -> None:
        self._job, self._formulas, self._calls = job, formulas, calls
        self._provenance = cache(job.provenance)
        literals = {f: [piece for piece in f.text if type(piece) is Literal] for f in formulas}
        self._hidden = {
            f: [one for one in literals[f] if not self._is_shown(one, f.call)] for f in formulas
        }
        self._shown = {one.text for f in formulas for one in literals[f] if one not in self._hidden[f]}
        self._salts = {one.text for each in self._hidden.values() for one in each if self._is_key(one)}
        self.names = ColumnNames(
            job.keep, self._provenance, job.functions, self._hidden, self._shown, job.has_word
        )
        self.names.learn(target, [Read(one.dataset, calls[one.call]) for one in sources], job.written)
        self._datasets = [target, *(source.dataset for source in sources)]
        self.formula, self.statement = cache(self._formula), cache(self._statement)

    @cached_property
    def _keys(self) -> set[str]:
        return _keys(self._formulas, self._job)

    def _is_key(self, literal: Literal) -> bool:
        """Finding the keys takes time, so it is done only if that could change what is shown."""
        matters = self._job.keep is Keep.CODE or policy.may_be_salt(literal)
        return literal.use is Use.KEY or (matters and literal.text in self._keys)

    def _is_shown(self, literal: Literal, call: UserCall) -> bool:
        if self._is_key(literal):
            literal = literal._replace(use=Use.KEY)
        return policy.is_shown(literal, self._job.keep, partial(self._provenance, literal, call))

    def _formula(self, formula: Formula) -> str:
        hidden, pieces, in_list = set(self._hidden[formula]), list[str](), False
        for piece in formula.text:
            in_list = piece == " IN " or (in_list and piece != ")")
            if isinstance(piece, Literal):
                shown = piece not in hidden
                text = (
                    piece._replace(text=self.string(piece.text)).sql(True) if shown else piece.sql(False)
                )
                # How many values were collected is data too, and changes from day to day.
                is_more = in_list and not shown and pieces[-2:] == [text, ", "]
                if is_more and self._provenance(piece, formula.call).is_from_data:
                    pieces.pop()
                    continue
                pieces.append(text)
            elif type(piece) is Name:
                pieces.append(naming.join([self.names[piece]]))
            else:
                pieces.append(self.names.in_type(piece) if type(piece) is TypeName else piece)
        text = "".join(pieces)
        if len(text) <= MAX_FORMULA:
            return text
        # The checksum is of masked text. With it, a diff sees a change in what is cut.
        return f"{text[:MAX_FORMULA]} /* … {zlib.crc32(text.encode(errors='replace')):08x} */"

    def _statement(self, call: UserCall) -> str:
        text = call.sql and self.sql(call.sql, call)
        return text if len(text) <= MAX_STATEMENT else f"{text[:MAX_STATEMENT]} /* … */"

    def constants(self, formula: Formula, file: str, line: int) -> tuple[Constant, ...]:
        """See `Step.constants`. `file` and `line` are where the formula is."""
        found: list[Constant] = []
        hidden = set(self._hidden[formula])
        for literal in (
            piece for piece in formula.text if isinstance(piece, Literal) and piece.type != "null"
        ):
            is_hidden, provenance = literal in hidden, self._provenance(literal, formula.call)
            text = literal.sql(False) if is_hidden else self.string(literal.sql(True))
            is_typed = provenance in (Provenance.TYPED, Provenance.SECRET, Provenance.CONFIGURED)
            typed = self._job.constant(literal, formula.call, file, line) if is_typed else None
            if is_hidden and (digest := self._job.digest(literal)):
                found.append((typed or Constant("", ""))._replace(text=text, source="code", rank=digest))
            elif typed:
                if is_hidden or (typed.file, typed.line) != (file, line):
                    found.append(typed._replace(text=text, rank=typed.rank * is_hidden))
            elif is_hidden or literal.value not in (0, 1):
                is_data = provenance.is_from_data
                constant = Constant(
                    text, "data" if is_data else "date" if policy.is_date(literal) else "parameter"
                )
                found += [constant] * (found[-1:] != [constant])
            if found and found[-1].source == "date" and policy.is_date(literal):
                self._job.on_date(literal.text)
        return tuple(found)

    def arguments(self, call: UserCall, made: list[Formula]) -> tuple[str, ...]:
        """Where a call was given Columns, the formulas that it `made` stand for them."""
        texts = [self._argument(value, call) for value in call.args if not _holds_column(value)]
        if len(texts) < len(call.args):
            formulas = dict.fromkeys(_CLAUSE.sub("", self.formula(formula)) for formula in made[:21])
            texts += [text for text in formulas if text not in texts]
        texts = [text if len(text) <= MAX_ARGUMENT else text[:MAX_ARGUMENT] + "…" for text in texts]
        return (*texts[:20], *["…"] * (len(texts) > 20))

    def _argument(self, value: object, call: UserCall) -> str:
        if isinstance(value, UserCall):
            return value.label or (value.site and value.site.variable()) or "DataFrame"
        if isinstance(value, list):
            return f"[{', '.join(self._argument(item, call) for item in value)}]"
        if isinstance(value, tuple):
            key, given = value
            is_keyword = key.isidentifier() and (self._is_typed(key, call) or self.shows_string(key))
            return f"{key if is_keyword else MASK}={self._argument(given, call)}"
        if isinstance(value, bool | int | float):
            literal = Literal(str(value).lower(), "boolean" if isinstance(value, bool) else "number")
            return str(value) if self._is_shown(literal, call) else MASK
        if not isinstance(value, str):
            return f"<{value.__name__}>" if isinstance(value, type) else str(value)
        if call.operation in SQL_OPERATIONS:
            return " ".join((self.statement(call) or self.sql(value, call)).split())
        if self.is_name(value):
            return urls.public_in(value)
        return repr(self.string(value) if self.shows_string(value) else MASK)

    def _is_typed(self, keyword: str, call: UserCall) -> bool:
        """`select(("a", "b"))` has the form of a keyword argument too."""
        return bool(call.site and call.site.has_keyword(keyword))

    # What follows is `values.Masks`, with which the job's code is quoted.

    def shows_string(self, text: str) -> bool:
        return self._job.keep is Keep.ALL or text in self._shown or self.is_name(text)

    def shows_number(self, text: str) -> bool:
        is_ordinary = not policy.has_long_number(text) and text not in self._salts
        return self._job.keep is Keep.ALL or text in self._shown or is_ordinary

    def string(self, text: str) -> str:
        return urls.public_in(text) if ":" in text else text

    def sql(self, text: str, call: UserCall | None = None) -> str:
        """`call` passed it to Spark. With none, it is a string in the job's code."""

        def literal_sql(literal: Literal, typed: str) -> str:
            if literal.type in policy.PLAIN_TYPES:
                is_shown = self._is_shown(literal, call) if call else self.shows_number(literal.text)
                return typed if is_shown else MASK
            is_kept = self._job.keep is Keep.ALL or literal.text in self._shown
            if is_kept or (not call and re.fullmatch(_PLACEHOLDER, literal.text)):
                safe = self.string(literal.text)
                return typed if safe == literal.text else Literal(safe).sql(True)
            return f"'{MASK}'"

        return sql.masked(text, literal_sql, lambda name: self.string(self.names[name]))

    def is_sql(self, text: str) -> bool:
        pattern = re.sub(_PLACEHOLDER, MASK, " ".join(text.split()).replace("%%", "%"))
        return any(fits(given, pattern) for given in self._statements)

    @cached_property
    def _statements(self) -> set[str]:
        given = (
            value for call in self._calls if call.operation in SQL_OPERATIONS for value in call.args
        )
        return {" ".join(text.split()) for text in given if isinstance(text, str)}

    def is_name(self, text: str) -> bool:
        text, names = text.lower().replace("`", ""), self._names
        if text in names or _API_WORD.fullmatch(text):
            return True
        if "." in text and all(part in names or part == "*" for part in text.split(".")):
            return True
        # A table without its catalog, or a path that is relative or partly a glob.
        ending = re.sub(r"^(\./|file:/*|s3[an]:/*)|/[^/]*\*[^/*]{0,9}$|/$", "", text)
        places = (name for d in self._datasets for name in (d.name.lower(), (d.location or "").lower()))
        return bool(ending) and any(p.endswith((f".{ending}", f"/{ending.lstrip('/')}")) for p in places)

    @cached_property
    def _names(self) -> set[str]:
        names = {*self.names.recorded(), *(call.label or "" for call in self._calls)}
        names.update(
            str(name) for call in self._calls if call.operation == "alias" for name in call.args
        )
        names.update(
            name for dataset in self._datasets for name in (dataset.name, dataset.location or "")
        )
        return {name.lower() for name in names}


def _keys(formulas: list[Formula], job: Job) -> set[str]:
    """The literals that may be keys or salts, even if a later formula, or a later write, hashes them."""
    hashing = (f for f in formulas if any(type(p) is str and policy.takes_keys(p) for p in f.text))
    behind = set(bottom_up((parent for f in hashing for parent in f.parents), lambda f: f.parents))
    behind.update(f for f in formulas if f.column and job.has_word(f.column, f.call, is_hashed=True))
    # A row's hash takes in its labels too. Those that a condition chooses or tests are no salts.
    behind = {f for f in behind if not any(type(p) is str and _DECIDES.search(p) for p in f.text)}
    return {
        piece.text
        for formula in formulas
        for piece in formula.text
        if isinstance(piece, Literal) and piece.use is not Use.STRUCTURE
        if piece.use is Use.KEY or formula in behind or policy.names_a_secret(formula.column)
    }


def _holds_column(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_column, value))
    return value is ColumnArgument
