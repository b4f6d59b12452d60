"""A query that a database runs for Spark, as a plain tree, so that the same rules apply to it."""

import itertools
from dataclasses import dataclass, field
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from spark_lineage import naming
from spark_lineage.connectors import Query
from spark_lineage.masking import salts
from spark_lineage.model import Column, Dataset, Domain
from spark_lineage.plan.tree import Attribute, Expression, Node, reference

# Where "..." is always a name. To SQLite, and to a database that we do not know, it may be a string.
_QUOTES_ARE_CLEAR = {
    "postgres",
    "redshift",
    "oracle",
    "snowflake",
    "teradata",
    "trino",
    "presto",
    "duckdb",
}
_QUOTES_ARE_CLEAR |= {"clickhouse", "mysql", "bigquery", "databricks", "hive"}
_KINDS: dict[type, str] = {
    exp.Count: "Count",
    exp.Sum: "Sum",
    exp.MD5: "Md5",
    exp.SHA2: "Sha2",
    exp.Nullif: "NullIf",
}
_STRINGS = (
    exp.RawString | exp.ByteString | exp.HexString | exp.National | exp.Heredoc | exp.UnicodeString
)
_UNDERSTOOD = {"expressions", "from", "from_", "joins", "where", "group", "having", "order", "distinct"}
_UNDERSTOOD |= {"limit", "offset", "with", "with_"}

Sql = Any  # sqlglot has renamed the base class of its nodes between versions
_ids = itertools.count(1 << 36)  # far above Spark's own


class Unresolved(Exception):
    """The query's text alone does not tell."""


def plan(query: Query, output: list[Attribute], columns: tuple[Column, ...]) -> Node:
    tables: list[str] = []
    try:
        parsed = sqlglot.parse_one(f"SELECT * FROM {query.text}", query.dialect)
        for table in parsed.find_all(exp.Table):
            parts = [f'"{part.name}"' if part.args.get("quoted") else part.name for part in table.parts]
            table.meta["dataset"] = table.name and naming.jdbc_name(query.url, parts)
        parsed = normalize_identifiers(parsed, "postgres" if query.dialect == "postgres" else None)
        ctes = {cte.alias for cte in parsed.find_all(exp.CTE)}
        named = (t for t in parsed.find_all(exp.Table) if t.name and (t.db or t.name not in ctes))
        tables = [table.meta["dataset"] for table in named]
        if query.dialect not in _QUOTES_ARE_CLEAR and _has_doubtful_quotes(parsed, query.text):
            raise Unresolved
        root = _Translation().query(parsed, {})
        picked = [reference(root.column(column.name)) for column in columns]
        aliases = [
            Expression("Alias", [made], a.name, a.id) for a, made in zip(output, picked, strict=True)
        ]
        return Node("Project", [root.node], aliases, output=output)
    except (Unresolved, sqlglot.errors.SqlglotError, RecursionError):
        names = tables or [naming.jdbc_name(query.url, ["(query)"])]
        reads = [Node("Read", dataset=Dataset(name, Domain.TABLE)) for name in dict.fromkeys(names)]
        return Node("Opaque", reads, output=output, note="a JDBC query")


def _has_doubtful_quotes(parsed: Sql, text: str) -> bool:
    """Whether a word in double quotes could be a string: in a formula, with no table before it."""
    bare = (column for column in parsed.find_all(exp.Column) if not column.table)
    quoted = (column for column in bare if f'"{column.name}"'.lower() in text.lower())
    return any(not isinstance(column.parent, exp.Select | exp.Group | exp.Ordered) for column in quoted)


def _printed(item: Sql) -> Expression:
    """A formula as Spark's SQL, with its literals and names taken out of the text."""
    plain = item.transform(lambda n: exp.Literal.string(n.name) if isinstance(n, _STRINGS) else n)
    text = plain.sql("spark", comments=False, unsupported_level=sqlglot.ErrorLevel.IGNORE)
    parts, at = [], 0
    for token, literal in salts.tokens(text):
        if literal or token.kind != "other":
            parts.append(Expression("Words", name=text[at : token.start]))
            named = Expression("AttributeReference", name=token.text.strip("`"))
            parts.append(Expression("Literal", literal=literal) if literal else named)
            at = token.start + len(token.text)
    parts.append(Expression("Words", name=text[at:]))
    spoken = [part for part in parts if part.kind != "Words" or part.name]
    return spoken[0] if len(spoken) == 1 else Expression("Words", spoken)


@dataclass
class _Rows:
    """A table or subquery. We have no schemas, so a table's columns are those that get asked for."""

    node: Node
    columns: list[Attribute] = field(default_factory=list)
    open_ended: "list[_Rows]" = field(default_factory=list)  # what its `*` stands for

    def may_have(self, name: str) -> bool:
        return bool(self.node.dataset or self.open_ended or self._known(name))

    def _known(self, name: str) -> list[Attribute]:
        return [column for column in self.columns if column.name.lower() == name.lower()]

    def column(self, name: str) -> Attribute:
        if not self._known(name):
            if dataset := self.node.dataset:
                self.columns.append(Attribute(next(_ids), name))
                self.node.dataset = dataset._replace(columns=(*dataset.columns, Column(name)))
            else:
                self.columns.append(_only([r for r in self.open_ended if r.may_have(name)]).column(name))
        return self._known(name)[0]


def _clauses(node: Sql) -> set[str]:
    return {name for name, value in node.args.items() if value}


def _type(joins: list[Sql]) -> str:
    """As Catalyst names it. We make one operator of a query's joins, so the first outer one counts."""
    side = next((join.side for join in joins if join.side), "")
    return side and f"{side.title()}Outer"


def _only(candidates: list[_Rows]) -> _Rows:
    if len(candidates) != 1:
        raise Unresolved
    return candidates[0]


class _Translation:
    def query(self, query: Sql, ctes: dict[str, Sql]) -> _Rows:
        query = query.unnest() if isinstance(query, exp.Subquery) else query
        if isinstance(query, exp.Table):
            if not query.db and query.name in ctes:
                return self.query(ctes[query.name], {k: v for k, v in ctes.items() if k != query.name})
            if not query.name:
                raise Unresolved
            node = Node("Read", dataset=Dataset(query.meta["dataset"], Domain.TABLE))
            return _Rows(node, node.output)
        if not isinstance(query, exp.Query):
            raise Unresolved
        if any(c.alias_column_names or (c.parent or c).args.get("recursive") for c in query.ctes):
            raise Unresolved
        ctes = ctes | {cte.alias: cte.this for cte in query.ctes}
        if isinstance(query, exp.Union):
            sides = [self.query(query.this, ctes), self.query(query.expression, ctes)]
            if any(side.open_ended for side in sides):
                raise Unresolved
            columns = [Attribute(next(_ids), column.name) for column in sides[0].columns]
            node = Node("Union", [side.node for side in sides], output=columns)
            node = Node("Distinct", [node], output=columns) if query.args.get("distinct") else node
            return _Rows(node, columns)
        if not isinstance(query, exp.Select) or _clauses(query) - _UNDERSTOOD:
            raise Unresolved
        return self._select(query, ctes)

    def _select(self, select: exp.Select, ctes: dict[str, Sql]) -> _Rows:
        first, joins = (
            select.args.get("from_") or select.args.get("from"),
            select.args.get("joins") or [],
        )
        tables = [part.this for part in ([first] if first else []) + joins]
        joins_by_name = any(join.args.get("using") or join.method for join in joins)
        if joins_by_name or any(table.alias_column_names for table in tables):
            raise Unresolved
        scope = {table.alias_or_name: self.query(table, ctes) for table in tables}
        conditions = [self._formula(join.args["on"], scope) for join in joins if join.args.get("on")]
        node = Node("Join", [rows.node for rows in scope.values()], keys=conditions, name=_type(joins))
        if where := select.args.get("where"):
            node = Node("Filter", [node], keys=[self._formula(where.this, scope)])
        result, aliases = _Rows(node), []
        for item in select.expressions:
            if item.is_star:
                starred = [scope[item.table]] if isinstance(item, exp.Column) else scope.values()
                result.open_ended += starred
                continue
            made = self._formula(item.unalias(), scope)
            result.columns.append(column := Attribute(next(_ids), item.output_name or item.key))
            aliases.append(Expression("Alias", [made], column.name, column.id))

        def key(item: Sql) -> Expression:
            if item.is_int and not result.open_ended:
                return aliases[int(item.name) - 1].children[0]
            is_bare = isinstance(item, exp.Column) and not item.table
            own = [alias for alias in aliases if is_bare and alias.name == item.name]
            return own[0].children[0] if own else self._formula(item, scope)

        if group := select.args.get("group"):
            if _clauses(group) - {"expressions"}:
                raise Unresolved
            node = Node("Aggregate", [node], keys=[key(item) for item in group.expressions])
        if having := select.args.get("having"):
            node = Node("Filter", [node], keys=[self._formula(having.this, scope)])
        if order := select.args.get("order"):
            node = Node("Sort", [node], keys=[key(item.this) for item in order.expressions])
        if limit := select.args.get("limit"):
            count = limit.args.get("expression") or limit.args.get("count")
            node = Node("GlobalLimit", [node], keys=[self._formula(count, scope)] if count else [])
        if distinct := select.args.get("distinct"):
            if result.open_ended or distinct.args.get("on"):
                raise Unresolved
            node = Node("Deduplicate", [node], keys=[alias.children[0] for alias in aliases])
        result.node = Node("Project", [node], aliases, output=result.columns)
        return result

    def _formula(self, item: Sql, scope: dict[str, _Rows]) -> Expression:
        made = self._expression(item, scope)
        return (
            made if isinstance(item, exp.Column) else Expression("With", [made], written=_printed(item))
        )

    def _expression(self, item: Sql, scope: dict[str, _Rows]) -> Expression:
        def of(kind: str, *parts: Sql | None) -> Expression:
            return Expression(kind, [self._expression(part, scope) for part in parts if part])

        is_whole_row = isinstance(item, exp.Column) and (item.is_star or item.name in scope)
        if is_whole_row or isinstance(item, exp.Query):
            raise Unresolved
        if isinstance(item, exp.Column):
            rows = [r for name, r in scope.items() if item.table in ("", name) and r.may_have(item.name)]
            return reference(_only(rows).column(item.name))
        if isinstance(item, exp.Case):
            whens = [
                (of("Test", item.this, w.this), of("Alias", w.args["true"])) for w in item.args["ifs"]
            ]
            otherwise = of("Else", item.args.get("default"))
            return Expression("CaseWhen", [*itertools.chain(*whens), otherwise])
        if isinstance(item, exp.Window):
            keys = of("Window", *item.args.get("partition_by") or (), item.args.get("order"))
            return Expression("WindowExpression", [of("Alias", item.this), keys])
        if isinstance(item, exp.Filter):
            return of("If", item.expression, item.this)
        if isinstance(item, exp.If):
            return of("If", item.this, item.args.get("true"), item.args.get("false"))
        kind = "Alias" if isinstance(item, exp.Paren) else _KINDS.get(type(item), "Function")
        made = of(kind, *item.iter_expressions())
        return Expression("AggregateExpression", [made]) if isinstance(item, exp.AggFunc) else made
