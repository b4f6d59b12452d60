"""What a run has taken to the driver, and how that may come back into a plan.

Python's work on collected rows cannot be followed. So a literal, a list or a captured object that is not
typed in the job's code has, as possible inputs, the columns that were collected before: those that had
its very value or, if none had, all of them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary, ref

from spark_lineage.capture import provenance
from spark_lineage.capture.provenance import Sample
from spark_lineage.masking.policy import Literal
from spark_lineage.model import Input, Origin, Shape, Subtype
from spark_lineage.plan.events import Change
from spark_lineage.plan.values import Read, Relation, UserCall, Value, merge
from spark_lineage.run import Run

_POSSIBLY = Input(0, "", (), Subtype.TRANSFORMATION, shape=Shape.MIXED, possible=True)


@dataclass(eq=False)
class Take:
    """All that one line of the job has taken to the driver. A loop adds nothing new after a while."""

    call: UserCall  # the first
    frame: UserCall | None = None  # that made the frame, the last time
    columns: dict[str, Value] = field(default_factory=dict)
    rows: Value = field(default_factory=Value)
    reads: dict[int, Read] = field(default_factory=dict)
    hashes: dict[str, set[int]] | None = field(default_factory=dict)  # by column; None if not all known

    def add(self, change: Change, frame: UserCall) -> None:
        keys = {_identity(read): key for key, read in self.reads.items()}
        same = {key: keys.get(_identity(read), key) for key, read in change.relation.reads.items()}
        self.frame, self.reads = (
            frame,
            {same[k]: read for k, read in change.relation.reads.items()} | self.reads,
        )

        def kept(old: Value, new: Value) -> Value:
            inputs = frozenset(
                link._replace(source=same[link.source]) for link in new.inputs if link.source >= 0
            )
            return merge([old, Value(inputs, (), new.gap, new.note, tags=new.tags)])

        for name, value in change.columns:
            self.columns[name] = kept(self.columns.get(name, Value()), value)
        self.rows = kept(self.rows, merge(change.relation.rows).used(Subtype.CONDITIONAL))

    def see(self, columns: dict[str, Sample] | None) -> None:
        known = self.hashes or {}
        if (
            columns is None
            or self.hashes is None
            or sum(map(len, known.values())) > provenance.MAX_VALUES * 10
        ):
            self.hashes = None
        else:
            self.hashes = known | {
                n: known.get(n, set()) | provenance.hashes(s) for n, s in columns.items()
            }


def _identity(read: Read) -> object:
    """Data on the driver has no name yet. What one line makes of it, time after time, is one source."""
    return read.dataset.name or (read.call.site and read.call.site.place, read.dataset.columns)


class RunDriver:
    """A `values.Driver`."""

    def __init__(self, run: Run) -> None:
        self._run = ref(run)
        self._takes: dict[object, Take] = {}
        self._captured: dict[str, Sample] = {}
        self._variables: dict[str, list[tuple[int, Value, Relation]]] = {}

    def take(self, call: UserCall) -> Take:
        return self._takes.setdefault(call.site and call.site.place, Take(call))

    def capture(self, function: str, sample: Sample) -> None:
        self._captured[function] = list(dict.fromkeys([*self._captured.get(function, ()), *sample]))

    def assign(self, name: str, serial: int, value: Value, relation: Relation) -> None:
        self._variables.setdefault(name.lower(), []).append((serial, value, relation))

    def literal(self, literal: Literal, call: UserCall, scope: Relation) -> Value:
        return self.sampled([literal], call, scope)

    def name(self, name: str, call: UserCall, scope: Relation) -> Value:
        run, literal = self._run(), Literal(name)
        if not run or not provenance.was_taken(run, literal, call):
            return Value()
        inputs = self.literal(literal, call, scope).used(Subtype.CONDITIONAL).inputs
        return Value(frozenset(link._replace(naming=True) for link in inputs))

    def function(self, name: str, call: UserCall, scope: Relation) -> Value:
        return self.sampled(self._captured.get(name, ()), call, scope)

    def variable(self, name: str, call: UserCall, scope: Relation) -> Value | None:
        earlier = [one for one in self._variables.get(name.lower(), ()) if one[0] < call.serial]
        if not earlier:
            return None
        _, value, relation = earlier[-1]
        scope.absorb(relation)
        return replace(value, inlined=None)

    def sampled(
        self,
        sample: Iterable[Literal | None],
        call: UserCall,
        scope: Relation,
        own: Sequence[UserCall] = (),
    ) -> Value:
        """What values of the driver's may come from. `own` made frames that are known to be inputs."""
        takes = [take for take in list(self._takes.values()) if take.call.serial < call.serial]
        if not takes or not (run := self._run()):
            return Value()
        wanted = [one for one in sample if not one or provenance.of(run, one, call).is_from_data]
        if not wanted:
            return Value()
        hashes = None if None in wanted else provenance.hashes(wanted)
        holding = [
            (t, name)
            for t in takes
            for name, had in (t.hashes or {}).items()
            if hashes and hashes <= had
        ]
        holding += [
            (take, name)
            for take in takes
            if take.hashes is None or not holding
            for name in take.columns or [""]
        ]
        parts = []
        for take, name in holding:
            if take.frame not in own:
                scope.reads |= take.reads
                parts += [take.columns.get(name) or Value(gap=Origin.ROW_COUNT), take.rows]
        value = merge(parts).through(_POSSIBLY)
        sites = [take.call.site for take, _ in holding if take.frame not in own]
        functions = dict.fromkeys(site.place.function for site in sites if site)
        note = f"may come from rows taken to the driver in {', '.join(functions)}"
        return value.marked(Origin.OPAQUE, note) if value.inputs else value


_drivers: "WeakKeyDictionary[Run, RunDriver]" = WeakKeyDictionary()


def of(run: Run) -> RunDriver:
    return _drivers.get(run) or _drivers.setdefault(run, RunDriver(run))


def if_used(run: Run | None) -> RunDriver | None:
    return _drivers.get(run) if run else None
