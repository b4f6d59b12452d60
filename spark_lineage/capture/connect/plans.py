"""Operators, from the text of an analyzed plan. What cannot be read beyond doubt becomes a gap."""

import itertools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from spark_lineage.capture.connect import functions
from spark_lineage.capture.connect.expressions import SLOT, Formulas
from spark_lineage.capture.connect.requests import Request, Unreadable, restored
from spark_lineage.capture.connect.text import CUT, Line, list_end, outside_brackets, split, upwards
from spark_lineage.plan import operators
from spark_lineage.plan.tree import Attribute, Expression, Node, constant, reference
from spark_lineage.walk import bottom_up

_CUT_NOTE = "the server cut its plan short, and spark.sql.debug.maxToStringFields cannot be raised"
_UNMATCHED = "its subqueries cannot be matched with their plans"
_ANCHOR = re.compile(r"#(\d+)L?(?:-T\d+ms)?")
_SUBQUERY = re.compile(r"(scalar-subquery|list|exists|lateral-subquery|table-argument)#\d+ \[[^\]]*\]")
_SUBQUERY_KINDS = {
    "scalar-subquery": "ScalarSubquery",
    "list": "ListQuery",
    "table-argument": "FunctionTableSubqueryArgumentExpression",
    "exists": "Exists",
    "lateral-subquery": "LateralSubquery",
}
_SUBQUERY_CALL = re.compile(rf"\b(?:{'|'.join(_SUBQUERY_KINDS.values())})\(\)")
_KEYED = {*operators.CONDITIONS, *operators.STEERING}
_hidden_ids = itertools.count(1 << 37)


@dataclass
class TextReader:
    request: Request
    leaf: Callable[[Line], Node | None]  # a dataset or a view; None for any other line
    known: Callable[[Line], Node | None]  # a marked frame whose lineage the plan does not show
    # A call of a function that is not Spark's own, given the plans of the subqueries from there on.
    defined: Callable[["TextReader", str, list[Expression], list[Line]], Expression | None]
    types: dict[int, str] = field(default_factory=dict)
    parameters: set[int] = field(default_factory=set)  # the ids of what may be a SQL function's
    _definitions: dict[str, Node] = field(default_factory=dict)
    _columns: dict[int, Attribute] = field(default_factory=dict)  # all that have been seen

    def __post_init__(self) -> None:
        words = sorted(filter(None, self.request.literals), key=len, reverse=True)
        ending = r"(?=[,)\]]| [^\w ]| (?:as|else|THEN|WHEN|ELSE|END|AND|OR|IN|LIKE|ESCAPE|ASC|DESC)\b|$)"
        self._literals = re.compile(f"(?:{'|'.join(map(re.escape, words))}){ending}") if words else None

    def read(self, root: Line) -> Node:
        ends: dict[Line, Node | None] = {}

        def below(line: Line) -> list[Line]:
            ends[line] = self.leaf(line)
            return [] if ends[line] else [*line.children, *line.subqueries]

        for line in bottom_up([root], below):
            line.node = ends[line] or self._operator(line)
            if line.kind == "Marker":
                line.node = self.known(line) or line.node
        return root.node

    def _operator(self, line: Line) -> Node:
        kind, children = line.kind, [child.node for child in line.children]
        first = children[0].output if children else []
        node = Node(kind, children, output=first)
        if (
            kind in ("Marker", "CTERelationDef", "SubqueryAlias")
            or kind in operators.TRANSPARENT
            or not line.parent
        ):
            if kind == "CTERelationDef":
                self._definitions[line.text.partition(",")[0]] = children[0]
            name = restored(line.text).strip().rpartition(".")[2].strip("`") * (kind == "SubqueryAlias")
            return Node(
                "SubqueryAlias" if name else "Subquery",
                children[::-1],
                output=children[-1].output,
                name=name,
            )
        # Not its input's alone: a cut list hides columns, and a subquery may use those of its user.
        self._columns |= {column.id: column for child in children for column in child.output}
        subqueries = list(line.subqueries)
        text, formulas = self._recognized(line, subqueries)
        if kind in ("Project", "Window", "Aggregate"):
            start = list_end(text, 1) + 2 if kind == "Aggregate" and _has_keys(text) else 1
            node.keys = self._formulas(text[2 : start - 3], formulas) if start > 1 else []
            node.output = self._named(text, start + 1, node, formulas)
            node.output = first + node.output if kind == "Window" else node.output
            if kind == "Project" and line.parent.kind in ("Project", "Filter", "Aggregate"):
                casts = (one for one in node.expressions if one.children[0].kind.endswith("Cast"))
                self.parameters.update(one.id for one in casts)
            if kind == "Aggregate":
                _aggregate_the_rest(node)
        elif kind in _KEYED:
            node.keys = self._formulas(_keys(kind, text), formulas)
        elif kind == "Sample":
            node.keys = [constant(bound, "number") for bound in text.strip().split(", ")[:2]]
        elif kind in ("Join", "LateralJoin"):
            self._join(node, text, formulas)
        elif kind == "UnionLoop":
            node.id, node.output = int(text.split(",")[0]), mentioned_above(line, first)
        elif kind == "Generate":
            self._generate(node, text, formulas)
        elif kind == "Expand":
            self._expand(node, line, text, formulas)
        elif kind in ("CTERelationRef", "UnionLoopRef"):
            number = line.text.partition(",")[0]
            node.output, node.id = self.columns(line.text[line.text.index("[") :], line), int(number)
            if kind == "CTERelationRef":
                node.children = [self._definitions[number]]
                node.output = [
                    new._replace(fields=old.fields)
                    for new, old in zip(node.output, node.children[0].output, strict=True)
                ]
        elif operators.OPAQUE.fullmatch(kind):
            self._opaque(node, line, text, formulas)
        elif kind in ("Union", "Intersect", "Except"):
            node.name = "ALL" if kind == "Union" or re.match(" (All|true)", text) else ""
        elif kind not in ("Distinct", "OneRowRelation"):
            raise Unreadable(f"the text of Spark's {kind} operator cannot be read")
        if subqueries and not CUT.search(text):
            raise Unreadable(_UNMATCHED)
        return node

    def _recognized(self, line: Line, subqueries: list[Line]) -> tuple[str, Formulas]:
        """The text with a slot for each column whose id and name both match, found from its end."""

        def called(name: str, operands: list[Expression]) -> Expression:
            if name in _SUBQUERY_KINDS.values():
                if not subqueries:
                    raise Unreadable(_UNMATCHED)
                return Expression(name, plan=subqueries.pop(0).node)
            return self.defined(self, name, operands, subqueries) or functions.built_in(name, operands)

        text, formulas = (
            line.text,
            Formulas(self.types, self._literals, self.request.words, called, subqueries),
        )
        pieces, end = [], len(text)
        for anchor in reversed(list(_ANCHOR.finditer(text))):
            if anchor.start() < end and (found := _reference_at(line, anchor, self._columns)):
                start, column = found
                pieces += [
                    text[anchor.end() : end],
                    formulas.slot(column, text[start : anchor.end()]),
                ]
                end = start
        text = text[:end] + "".join(reversed(pieces))
        return _SUBQUERY.sub(lambda found: f"{_SUBQUERY_KINDS[found[1]]}()", text), formulas

    def _formula(self, text: str, formulas: Formulas) -> Expression:
        waiting = len(formulas.subqueries)
        try:
            if CUT.search(text):
                return _unreadable(_CUT_NOTE)
            if re.search(r"(?<!\))#\d", text):
                raise Unreadable("it uses a column that its input does not have")
            return formulas.parse(text)
        except Unreadable as cause:
            return _unreadable(f"the text of Spark's plan is ambiguous: {cause}")
        finally:  # The next formula must not get the subqueries of one that could not be read.
            used = waiting - len(formulas.subqueries)
            del formulas.subqueries[: max(len(_SUBQUERY_CALL.findall(text)) - used, 0)]

    def _formulas(self, text: str, formulas: Formulas) -> list[Expression]:
        return [self._formula(part, formulas).children[0] for part in split(text)]

    def _named(self, text: str, at: int, node: Node, formulas: Formulas) -> list[Attribute]:
        """A list of columns and `formula AS name#id`, up to its closing bracket."""
        output = []
        while text[at] != "]":
            if (slot := SLOT.match(text, at)) and text.startswith((", ", "]"), slot.end()):
                column, at = formulas.slots[int(slot[1])], slot.end()
                output.append(Attribute(column.id, column.name, column.fields))
            elif cut := CUT.match(text, at):
                hidden = [Attribute(next(_hidden_ids), "") for _ in range(int(cut[1]))]
                node.expressions += [_unreadable(_CUT_NOTE, column.id) for column in hidden]
                output, at = output + hidden, cut.end()
            else:
                alias, at = self._alias_at(text, at, formulas)
                node.expressions.append(alias)
                output.append(Attribute(alias.id, alias.name, alias.fields))
            at += 2 * text.startswith(", ", at)
        return output

    def _alias_at(self, text: str, at: int, formulas: Formulas) -> tuple[Expression, int]:
        middle = next(outside_brackets(text, at, r" AS |, |\]"), None)
        if middle and middle[0] == " AS ":
            alias, at = self._formula(text[at : middle.start()], formulas), middle.end()
        else:
            alias = self._formula("#0", formulas)  # a column that its input does not have
        name, alias.id, end = self._name_at(text, at)
        alias.name = formulas.as_printed(name)  # HAVING makes names such as `sum(a#1)`.
        made = alias.children[0]
        if made.kind in ("Cast", "NoOpCast"):
            self.types[alias.id] = made.name
        elif made.kind == "AttributeReference" and made.id in self.types:
            self.types[alias.id] = self.types[made.id]
        return alias, end

    def _name_at(
        self, text: str, at: int, separators: tuple[str, ...] = (", ", "]")
    ) -> tuple[str, int, int]:
        for anchor in _ANCHOR.finditer(text, at):
            name = text[at : anchor.start()]
            if text.startswith(separators, anchor.end()):
                return restored(name), int(anchor[1]), anchor.end()
        raise Unreadable("a column's name cannot be told from the text around it")

    def columns(self, text: str, line: Line, names: list[str] | None = None) -> list[Attribute]:
        """The list of attributes that `text` starts with. `names` are those that it should have."""
        output: list[Attribute] = []
        at = 1
        while text[at] != "]":
            if cut := CUT.match(text, at):
                rest = (names or [])[len(output) :] + [""] * int(cut[1])
                return output + [Attribute(next(_hidden_ids), name) for name in rest[: int(cut[1])]]
            name, id, at = self._name_at(text, at, (",", "]"))
            output.append(Attribute(id, name))
            at += text[at] == ","
            at += line.kind != "Relation" and text[at] == " "  # It alone prints no space.
        return output

    def _join(self, node: Node, text: str, formulas: Formulas) -> None:
        parts = self._formulas(text[1:], formulas)
        node.keys = [part for part in parts if not part.literal or part.literal.type != "other"]
        node.name = next((part.literal.text for part in parts if part.literal), "")
        sides = [
            *(child.output for child in node.children),
            *(key.plan.output for key in node.keys if key.plan and key.kind == "LateralSubquery"),
        ]
        only_left = re.match(r" Left(Semi|Anti)", text)
        node.output = [column for side in sides[: 1 if only_left else None] for column in side]

    def _generate(self, node: Node, text: str, formulas: Formulas) -> None:
        listed = next(outside_brackets(text, 0, r", \[\S")).end() - 1
        outputs = self._named(text, listed, Node(""), formulas)
        generator = self._formulas(text[1 : next(outside_brackets(text, 0, ", ")).start()], formulas)[0]
        if generator.kind == "Inline":
            if len(generator.fields) != len(outputs):
                raise Unreadable("the server does not say which fields a struct has")
            outputs = [
                c._replace(fields=f.fields) for c, f in zip(outputs, generator.fields, strict=True)
            ]
        elif generator.kind in ("Explode", "PosExplode"):
            outputs[-1] = outputs[-1]._replace(fields=generator.fields)
        elif generator.kind == "Unreadable":
            raise Unreadable(generator.name)
        node.expressions = [generator, *(Expression("Output", name=c.name, id=c.id) for c in outputs)]
        node.output = node.output + outputs

    def _expand(self, node: Node, line: Line, text: str, formulas: Formulas) -> None:
        if CUT.search(text):
            raise Unreadable(_CUT_NOTE)
        end = list_end(text, 1)
        rows = [self._formulas(row[1:-1], formulas) for row in split(text[2 : end - 1])]
        node.expressions = [cell for row in rows for cell in row]
        listed = self._named(text, end + 3, Node(""), formulas)
        if any(len(row) != len(listed) for row in rows):
            raise Unreadable("a row of Expand is not as long as its output")
        fields = [
            next((cell.fields for cell in cells if cell.fields), ()) for cells in zip(*rows, strict=True)
        ]
        node.output = [
            column._replace(fields=found) for column, found in zip(listed, fields, strict=True)
        ]

    def _opaque(self, node: Node, line: Line, text: str, formulas: Formulas) -> None:
        function = re.search(r"\)#\d+L?, \[", text)
        if not function or "State" in node.kind:
            raise Unreadable(f"the text of Spark's {node.kind} operator cannot be read")
        node.output = self._named(text, function.end(), Node(""), formulas)
        if text.startswith(" ["):
            node.keys = self._formulas(text[2 : list_end(text, 1) - 1], formulas)
        elif counts := re.match(r" (\d+), (\d+), ", text):  # cogroup: each side starts with its keys
            for side, count in zip(node.children, counts.groups(), strict=True):
                node.keys += map(reference, side.output[: int(count)])


def _reference_at(
    line: Line, anchor: re.Match[str], scope: Mapping[int, Attribute]
) -> tuple[int, Expression] | None:
    """The column or variable whose id is at `anchor`, and where its text starts."""
    id, end = int(anchor[1]), anchor.start()
    if column := scope.get(id):
        name = line.text[end - len(column.name) : end]
        if name == column.name or restored(name).lower() == column.name.lower():
            return end - len(name), reference(column)
    before = line.text[max(end - 200, 0) : end]
    if variable := re.search(r"lambda (\w+)$", before):
        found = Expression("NamedLambdaVariable", [], variable[1], id)
        return end - len(variable[0]), found
    if line.in_subquery and (outer := re.search(r"outer\((\w+)$", before)):
        return end - len(outer[1]), reference(Attribute(id, outer[1]))
    return None


def _unreadable(note: str, id: int = 0) -> Expression:
    return Expression("Alias", [Expression("Unreadable", name=note)], id=id)


def _keys(kind: str, text: str) -> str:
    if kind in ("Filter", "GlobalLimit", "Offset", "Tail"):
        return text.strip()
    if kind == "EventTimeWatermark" or "[" not in text:
        return "".join(slot[0] for slot in SLOT.finditer(text))
    return text[text.index("[") + 1 : list_end(text, text.index("[")) - 1]


def mentioned_above(line: Line, columns: list[Attribute]) -> list[Attribute]:
    """The ids of an operator whose text does not show its columns, from the operator that uses them."""
    above = next((up for up in upwards(line.parent) if up.kind not in ("SubqueryAlias", "Marker")), line)
    text, names, found = above.text * (len(above.children) == 1), [column.name for column in columns], []
    for column in columns:
        ids = set(re.findall(rf"(?<=[ (\[])(?<! AS )(?<!outer\(){re.escape(column.name)}#(\d+)", text))
        is_certain = len(ids) == 1 == names.count(column.name)
        found.append(column._replace(id=int(ids.pop()) if is_certain else next(_hidden_ids)))
    return found


def _has_keys(text: str) -> bool:
    """`Aggregate [keys], [columns]`, or `Aggregate [columns]`, each of which ends in an id."""
    end = next(outside_brackets(text, 2, r"\]| AS "), None)
    return bool(end and text.startswith("], [", end.start()))


def _aggregate_the_rest(node: Node) -> None:
    """A column that is no key can only be inside an aggregate function, even one that we do not know."""
    keys = {part.id for part in bottom_up(node.keys, lambda part: part.children)}
    outside = bottom_up(
        node.expressions, lambda part: () if part.kind == "AggregateExpression" else part.children
    )
    for part in list(outside):
        if part.kind != "AggregateExpression":
            part.children = [
                Expression("AggregateExpression", [child], written=child)
                if child.kind == "AttributeReference" and child.id not in keys
                else child
                for child in part.children
            ]
