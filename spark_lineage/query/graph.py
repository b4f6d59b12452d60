"""A directed graph of datasets, for traversal in Python."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Self

from spark_lineage.errors import ArgumentError
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Kind
from spark_lineage.query.edges import feeds

if TYPE_CHECKING:
    from networkx import MultiDiGraph


class _Collection(StrEnum):
    @classmethod
    def by_name(cls, name: str) -> Self:
        """In any letter case, with or without underscores. An unknown name gives `EMPTY`."""
        key = name.strip().replace("_", "").lower()
        return next((member for member in cls if member.lower() == key), cls(""))

    @property
    def is_empty(self) -> bool:
        return not self.value


class LineageNodeTypes(_Collection):
    EMPTY = ""
    TABLE = "Table"
    VIEW = "View"
    STAGE = "Stage"
    MEMORY = "Memory"
    PIPELINE = "Pipeline"
    TRANSFORM = "Transform"


class LineageEdgeTypes(_Collection):
    EMPTY = ""
    DERIVED_FROM = "DerivedFrom"
    FEEDS = "Feeds"
    TRANSFORMS = "Transforms"


class LineageNodeStatuses(_Collection):
    EMPTY = ""
    ACTIVE = "Active"
    DEPRECATED = "Deprecated"


@dataclass(frozen=True, slots=True)
class LineageNode:
    id: str
    name: str = ""
    node_type: str = LineageNodeTypes.TABLE
    status: str = LineageNodeStatuses.ACTIVE


@dataclass(frozen=True, slots=True)
class LineageEdge:
    source_id: str
    target_id: str
    edge_type: str = LineageEdgeTypes.FEEDS


class LineageGraph:
    """Datasets and the edges between them, from `store.graph()` or built by hand.

    Lists of nodes come in the order of the edges. An unknown id has no neighbours.

    Args:
        nodes: Each with an id of its own.
        edges: Between those ids.

    Example:
        >>> nodes = [spl.LineageNode("raw"), spl.LineageNode("clean")]
        >>> graph = spl.LineageGraph(nodes, [spl.LineageEdge("raw", "clean")])
        >>> [node.id for node in graph.get_downstream_all("raw")]
        ['clean']
    """

    def __init__(self, nodes: Iterable[LineageNode] = (), edges: Iterable[LineageEdge] = ()) -> None:
        self.nodes, self.edges = tuple(nodes), tuple(edges)
        self._nodes: dict[str, LineageNode] = {}
        for node in self.nodes:
            if self._nodes.setdefault(node.id, node) != node:
                raise ArgumentError(f"two nodes have the id {node.id!r}")
        self._edges: dict[str, list[LineageEdge]] = {}
        self._sources: dict[str, dict[str, None]] = {}
        self._targets: dict[str, dict[str, None]] = {}
        for edge in self.edges:
            for end in {edge.source_id, edge.target_id}:
                if end not in self._nodes:
                    raise ArgumentError(f"{edge} ends at {end!r}, which is no node")
                self._edges.setdefault(end, []).append(edge)
            self._sources.setdefault(edge.target_id, {})[edge.source_id] = None
            self._targets.setdefault(edge.source_id, {})[edge.target_id] = None

    def __repr__(self) -> str:
        return f"<LineageGraph of {len(self._nodes)} nodes and {len(self.edges)} edges>"

    def find_node(self, node_id: str) -> LineageNode | None:
        return self._nodes.get(node_id)

    def get_edges_for_node(self, node_id: str) -> list[LineageEdge]:
        return list(self._edges.get(node_id, ()))

    def get_upstream(self, node_id: str) -> list[LineageNode]:
        return [self._nodes[each] for each in self._sources.get(node_id, ())]

    def get_downstream(self, node_id: str) -> list[LineageNode]:
        return [self._nodes[each] for each in self._targets.get(node_id, ())]

    def get_upstream_all(self, node_id: str) -> list[LineageNode]:
        """All ancestors, breadth first, without the node itself."""
        return self._reach(node_id, self._sources)

    def get_downstream_all(self, node_id: str) -> list[LineageNode]:
        """All descendants, breadth first, without the node itself."""
        return self._reach(node_id, self._targets)

    get_impact = get_downstream_all

    def has_cycle(self, node_id: str | None = None) -> bool:
        """Whether a cycle can be reached from the node or, with no node, lies anywhere."""
        done: set[str] = set()
        path: dict[str, None] = {}
        pending: list[Iterator[str]] = [iter(self._nodes if node_id is None else [node_id])]
        while pending:
            following = next(pending[-1], None)
            if following is None:
                pending.pop()
                if path:
                    done.add(path.popitem()[0])
            elif following in path:
                return True
            elif following not in done:
                path[following] = None
                pending.append(iter(self._targets.get(following, ())))
        return False

    def to_networkx(self) -> "MultiDiGraph":
        from networkx import MultiDiGraph

        graph = MultiDiGraph()
        for n in self.nodes:
            graph.add_node(n.id, name=n.name, node_type=str(n.node_type), status=str(n.status))
        for edge in self.edges:
            graph.add_edge(edge.source_id, edge.target_id, edge_type=str(edge.edge_type))
        return graph

    def _reach(self, start: str, neighbours: dict[str, dict[str, None]]) -> list[LineageNode]:
        order, seen = [start], {start}
        for node_id in order:
            new = [each for each in neighbours.get(node_id, ()) if each not in seen]
            seen.update(new)
            order += new
        return [self._nodes[each] for each in order[1:]]


def dataset_graph(index: Index) -> LineageGraph:
    """A node for each dataset, with its name as id. DML gives FEEDS, and CTAS or a view DERIVED_FROM."""
    contents = dict.fromkeys(index.contents())
    edges = set()
    for target in list(contents):
        for feed in feeds(index, target):
            if feed.source is not target:
                contents[feed.source] = None
                fed = feed.write.entry.head.kind is Kind.DML
                kind = LineageEdgeTypes.FEEDS if fed else LineageEdgeTypes.DERIVED_FROM
                edges.add((feed.source.name, target.name, kind))
    shown = (content.shown for content in contents)
    nodes = {o.name: LineageNode(o.name, o.name, LineageNodeTypes.by_name(o.domain)) for o in shown}
    return LineageGraph(nodes.values(), (LineageEdge(*edge) for edge in sorted(edges)))
