"""A query that a database runs for Spark, as a plain tree, so that the same rules apply to it."""

import itertools
import re
from dataclasses import dataclass, field
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from spark_lineage import naming
from spark_lineage.connectors import Query
from spark_lineage.model import Column, Dataset, Domain
from spark_lineage.plan.tree import Attribute, Expression, Node

_DIALECTS = {"postgresql": "postgres", "mysql": "mysql", "mariadb": "mysql", "sqlserver": "tsql"}
_DIALECTS |= {name: name for name in ("oracle", "sqlite", "redshift", "snowflake", "teradata", "trino")}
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
    vendor = re.sub(r"(?i)^jdbc:", "", query.url).partition(":")[0].lower()
    tables: list[exp.Table] = []
    try:
        parsed = sqlglot.parse_one(f"SELECT * FROM {query.text}", _DIALECTS.get(vendor))
        parsed = normalize_identifiers(parsed, _DIALECTS.get(vendor) if vendor == "postgresql" else None)
        ctes = {cte.alias for cte in parsed.find_all(exp.CTE)}
        tables = [t for t in parsed.find_all(exp.Table) if t.name and (t.db or t.name not in ctes)]
        root = _Translation(query.url).query(parsed, {})
        picked = [_reference(root.column(column.name)) for column in columns]
        aliases = [
            Expression("Alias", [made], a.name, a.id) for a, made in zip(output, picked, strict=True)
        ]
        return Node("Project", [root.node], aliases, output=output)
    except (Unresolved, sqlglot.errors.SqlglotError, RecursionError):
        names = [_name(query.url, table) for table in tables]
        names = names or [naming.jdbc_name(query.url, ["(query)"])]
        reads = [Node("Read", dataset=Dataset(name, Domain.TABLE)) for name in dict.fromkeys(names)]
        return Node("Opaque", reads, output=output, note="a JDBC query")


def _name(url: str, table: exp.Table) -> str:
    return naming.jdbc_name(url, [part.name for part in table.parts])


def _reference(column: Attribute) -> Expression:
    return Expression(
        "AttributeReference", name=column.name, id=column.id, sql=naming.join([column.name])
    )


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


def _only(candidates: list[_Rows]) -> _Rows:
    if len(candidates) != 1:
        raise Unresolved
    return candidates[0]


@dataclass
class _Translation:
    url: str

    def query(self, query: Sql, ctes: dict[str, Sql]) -> _Rows:
        query = query.unnest() if isinstance(query, exp.Subquery) else query
        if isinstance(query, exp.Table):
            if not query.db and query.name in ctes:
                return self.query(ctes[query.name], {k: v for k, v in ctes.items() if k != query.name})
            if not query.name:
                raise Unresolved
            node = Node("Read", dataset=Dataset(_name(self.url, query), Domain.TABLE))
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
        node = Node("Join", [rows.node for rows in scope.values()], keys=conditions)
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
            aliases.append(Expression("Alias", [made], column.name, column.id, made.sql))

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
        if distinct := select.args.get("distinct"):
            if result.open_ended or distinct.args.get("on"):
                raise Unresolved
            node = Node("Deduplicate", [node], keys=[alias.children[0] for alias in aliases])
        result.node = Node("Project", [node], aliases, output=result.columns)
        return result

    def _formula(self, item: Sql, scope: dict[str, _Rows]) -> Expression:
        made = self._expression(item, scope)
        # Any kind of string, as one that `formulas` recognizes and masks.
        plain = item.transform(lambda n: exp.Literal.string(n.name) if isinstance(n, _STRINGS) else n)
        made.sql = plain.sql("spark", comments=False, unsupported_level=sqlglot.ErrorLevel.IGNORE)
        return made

    def _expression(self, item: Sql, scope: dict[str, _Rows]) -> Expression:
        def of(kind: str, *parts: Sql | None) -> Expression:
            return Expression(kind, [self._expression(part, scope) for part in parts if part])

        is_whole_row = isinstance(item, exp.Column) and (item.is_star or item.name in scope)
        if is_whole_row or isinstance(item, exp.Query):
            raise Unresolved
        if isinstance(item, exp.Column):
            rows = [r for name, r in scope.items() if item.table in ("", name) and r.may_have(item.name)]
            return _reference(_only(rows).column(item.name))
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
