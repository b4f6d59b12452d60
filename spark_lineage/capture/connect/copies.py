"""Our copy of a plan, with a stand-in for each part that the server must not analyze again."""

import re
import zlib
from collections.abc import Mapping
from typing import Any

from pyspark.sql.connect import proto
from pyspark.sql.types import StructType

from spark_lineage import naming
from spark_lineage.capture import unnamed
from spark_lineage.capture.connect import delta_relations, eager, reads, server, sessions, stand_ins
from spark_lineage.capture.connect.requests import Unreadable, aliased, put_with_views, relation_of
from spark_lineage.capture.connect.stand_ins import PartOf, StandIn, TableFunction
from spark_lineage.capture.connect.time_travel import MAY_ASK, TimeTravel
from spark_lineage.plan.tree import Node
from spark_lineage.walk import bottom_up

MAX_NAMED = 200
"""How many of a stand-in's columns we find out. Each takes a request."""

OWN_VIEW = "_pyspark_connect_temp_view_"
_STACKING = {"Union", "Intersect", "Except", "UnionLoop"}
# With a column that a stand-in lacks, or has with another type, these do something else without failing.
_NEED_NAMES = {"to_schema"}
_NEED_TYPES = {"with_columns_renamed", "fill_na", "replace", "describe", "summary", *_NEED_NAMES}


class Copy:
    def __init__(self, spark: Any, sent: Any, tracked: Mapping[int, Any], part: PartOf) -> None:
        """`tracked` has the job's frames by plan id, and `part` gives the frame of a relation."""
        self.spark, self.tracked, self._part = spark, tracked, part
        self.message = _copied(sent)
        self.stand_ins: dict[int, StandIn] = {}  # by plan id
        self.kinds: set[str] = set()
        self.names_tables = False
        self._places: list[tuple[StandIn, Any]] = []
        self._bytes = sent.SerializeToString()
        self._has_subqueries = bool(eager.SUBQUERY.search(self._bytes))
        sources = (one for one in eager.walk(sent) if one.read.HasField("data_source"))
        self._sources = len({one.common.plan_id for one in sources})
        self.time_travel, self._may_travel = TimeTravel(spark), bool(MAY_ASK.search(self._bytes))
        self._struct: StructType | None = None
        stack = [self.message]
        while stack:
            stack += self._visit(stack.pop())
        self._put()

    def open(self) -> dict[int, StandIn]:
        """The stand-ins whose columns are not known."""
        return {id: one for id, one in self.stand_ins.items() if one.known is None}

    def is_guessed(self) -> bool:
        """Whether the server may refuse our copy although it takes the job's plan."""
        return any(
            one.cause for one in self.stand_ins.values() if one.known is None or type(one) is not StandIn
        )

    def note(self) -> str:
        causes = (one.cause for one in (*self.open().values(), *self.stand_ins.values()))
        return stand_ins.note(next(filter(None, causes), "some of the job"))

    def placeholders(self) -> dict[str, str]:
        return {name: end for one in self.open().values() for name, end in one.placeholders().items()}

    def struct(self) -> StructType:
        """The job's own plan has every column that it names. So one that ours lacks is a stand-in's."""
        while self._struct is None:
            try:
                self._struct = server.struct(self.spark, self.message)
            except Exception as error:
                opened, name = list(self.open().values()), _missing_column(error)
                if (
                    len(opened) != 1
                    or not name
                    or name in opened[0].named
                    or len(opened[0].named) > MAX_NAMED
                ):
                    raise
                opened[0].named.append(name)
                self._put()
        return self._struct

    def check(self, root: Node) -> None:
        """Refuse a plan in which the number or the names of the unknown columns would matter."""
        if not self.open():
            return
        has_source = any(type(one) is StandIn for one in self.open().values())
        regexes = (r for one in eager.walk(self.message) for r in eager.parts(one, "UnresolvedRegex"))
        if self.kinds & (_NEED_TYPES if has_source else _NEED_NAMES) or any(True for _ in regexes):
            raise Unreadable("it depends on columns that are not known")
        if re.search(rb"(?i)\bnatural\s", self._bytes):
            raise Unreadable("a natural join depends on columns that are not known")
        for node in bottom_up([root], Node.inputs):
            stacked = [c.name for child in node.children for c in child.output if node.kind in _STACKING]
            renamed = [
                used.name
                for alias in node.expressions
                if alias.kind == "Alias" and not unnamed.is_placeholder(alias.name)
                for used in bottom_up([alias], lambda part: part.children)
                if used.kind == "AttributeReference"
            ]
            if any(map(unnamed.is_placeholder, stacked + renamed)):
                raise Unreadable("it takes columns that are not known by their position")

    def _put(self) -> None:
        for stand_in, place in self._places:
            stand_in.put(place)

    def _visit(self, relation: Any) -> list[Any]:
        """Give a relation its stand-in, if it needs one. Returns the relations to go on with."""
        delta_relations.make_plain(relation)
        id = relation.common.plan_id if relation.HasField("common") else -1
        stand_in = self.stand_ins.get(id) or self._stand_in(relation)
        if stand_in is None:
            if self._may_travel:
                self.time_travel.mark(relation)
            self.kinds.add(kind := relation.WhichOneof("rel_type"))
            self.names_tables |= kind in ("read", "sql", "relation_changes") or self._has_subqueries
            if eager.root_of(relation).HasField("sql") or relation.read.HasField("named_table"):
                return _with_own_views(relation)
            return eager.inputs(relation)
        if id not in self.stand_ins:
            stand_in.first, self.stand_ins[id] = 1 + len(self.placeholders()), stand_in
        self._places.append((stand_in, relation))
        return []

    def _stand_in(self, place: Any) -> StandIn | None:
        if place.read.HasField("data_source"):
            if eager.is_table_format(place.read.data_source):
                return None
            known = self._shown(place) or reads.schema(self.spark, place, self._sources)
            return StandIn(
                self.spark, _copied(place), known, has_metadata=b"_metadata" in self._bytes.lower()
            )
        if place.HasField("cached_remote_relation"):
            known = self._shown(place) or server.struct(self.spark, place)
            sessions.of(self.spark.client).remember(place.common.plan_id, known)
            return stand_ins.checkpoint(self.spark, _copied(place), known)
        if cause := self._cause(place):
            if place.HasField(eager.UDTF):
                return TableFunction(self.spark, _copied(place), self._shown(place), cause)
            return stand_ins.computed(self.spark, _copied(place), self._shown(place), cause, self._part)
        if self._is_first_shown(place):
            return stand_ins.shown(
                self.spark, _copied(place), self._shown(place), self._part(place, None)
            )
        return None

    def _shown(self, relation: Any) -> Any:
        """The schema of a relation, if the job or a question has got it."""
        id = relation.common.plan_id if relation.HasField("common") else -1
        frame = self.tracked.get(id)
        return (frame and frame.shown) or sessions.of(self.spark.client).schemas.get(id)

    def _cause(self, relation: Any) -> str | None:
        texts = eager.parts(relation, "ExpressionString") if self._has_subqueries else ()
        inner = (eager.in_sql(self.spark, text.expression, with_files=True) for text in texts)
        return eager.cause(self.spark, relation) or next(filter(None, inner), None)

    def _is_first_shown(self, relation: Any) -> bool:
        """Whether it is the first relation above an eager one whose schema the job has got."""
        below = relation
        while below is not self.message and (self._shown(below) is not None) == (below is relation):
            if below is not relation and eager.cause(self.spark, below):
                return True
            if len(inputs := eager.inputs(below)) != 1 or below.HasField("subquery_alias"):
                break
            (below,) = inputs
        return False


def _copied(relation: Any) -> Any:
    copy = relation_of()
    copy.CopyFrom(relation)
    return copy


def _missing_column(error: Exception) -> str | None:
    if not re.search(r"\[(UNRESOLVED_(USING_)?|CANNOT_RESOLVE_DATAFRAME_)COLUMN", str(error)):
        return None
    given: dict[str, str] = getattr(error, "getMessageParameters", dict)() or {}
    name = given.get("objectName") or given.get("colName") or given.get("name", "").strip('"')
    return naming.split(name)[-1] if name.startswith("`") else name


def _with_own_views(relation: Any) -> list[Any]:
    """Give SQL its frames, and the files that it names, as views of our own. Returns their relations.

    The server makes such views for one request and then drops them. Under the job's own names, ours
    would be dropped while the job's request still needs them.
    """
    id, root = relation.common.plan_id, eager.root_of(relation)
    given = relation.with_relations.references if root is not relation else ()
    text = root.sql.query or f"TABLE {root.read.named_table.unparsed_identifier}"
    files = list(eager.files_in(text))
    if not files and not given:
        return []
    if not hasattr(proto, "WithRelations"):  # Spark 3
        raise Unreadable(stand_ins.note("the schema inference of files that are named in SQL"))
    sql, views = (
        relation_of(sql=root.sql),
        [aliased(r.subquery_alias.input, r.subquery_alias.alias) for r in given],
    )
    for number, (kind, path, start, end) in enumerate(reversed(files)):
        text = f"{text[:start]}{OWN_VIEW}{number}_{id}{text[end:]}"
        own_id = (id + 1) << 32 | zlib.crc32(f"{kind} {path}".encode())
        read = {
            "common": {"plan_id": own_id},
            "read": {"data_source": {"format": kind, "paths": [path]}},
        }
        views.append(aliased(relation_of(**read), f"{OWN_VIEW}{number}_{id}"))
    own = f"{OWN_VIEW}lineage_"
    sql.sql.query = text.replace(OWN_VIEW, own)
    for view in views:
        view.subquery_alias.alias = view.subquery_alias.alias.replace(OWN_VIEW, own)
    put_with_views(relation, sql, views)
    return [view.subquery_alias.input for view in relation.with_relations.references]
