"""Reading a whole tree of Catalyst's objects in one round trip.

A call through py4j costs about 40 microseconds, and a query has thousands of getters to call. So we
chain the JVM's own method handles into a function that visits a tree breadth first, calls the getters
that a `Layout` lists for each class, and answers with all their results as one JSON array. Nothing is
compiled or loaded into the JVM. A class gets its layout when it is first met.
"""

import json
import threading
from collections.abc import Callable
from enum import Enum, auto
from functools import cache, reduce
from typing import Any, NamedTuple

from spark_lineage.capture import jvm
from spark_lineage.capture.jvm.handles import Gateway, Handle

_HANDLES = "java.lang.invoke.MethodHandles"
_TYPES = "java.lang.invoke.MethodType"
_OBJECT, _SEQUENCE = "java.lang.Object", "scala.collection.Iterable"
_EXPRESSION = "org.apache.spark.sql.catalyst.expressions.Expression"
_NEW_CLASS, _NOT_VISITED = -2, -1  # in place of a layout's number


class Read(Enum):
    """What to do with the result of a getter."""

    VALUE = auto()  # a string, number or boolean
    TEXTS = auto()  # a sequence, as the text of each item
    HANDLE = auto()  # an object, left in the JVM
    TAG = auto()  # whether the node has the tag that `Field.argument` names
    NODE = auto()  # visit it
    NODES = auto()  # visit each item, or with `Field.argument` each of that class
    ROWS = auto()  # visit each item of each item


class Field(NamedTuple):
    read: Read
    getters: str = ""  # dotted, from the node
    argument: str = ""


class Layout(NamedTuple):
    owner: str  # the class that has the getters
    fields: tuple[Field, ...]
    build: Callable[..., Any]  # is given the reader, the node's kind, and what was read for each field
    is_plan: bool = False


class Depth(Enum):
    """What is visited below the root. All else is given to `Layout.build` as a Handle."""

    NOTHING = auto()
    EXPRESSIONS = auto()
    PLANS = auto()


class Walker:
    def __init__(self, gateway: Gateway, layout_of: Callable[[Any, Any], Layout]) -> None:
        """`layout_of` is given an object and its class."""
        self._gateway, self._layout_of, self._lock = gateway, layout_of, threading.Lock()
        self._class = cache(
            lambda name: gateway.static("py4j.reflection.ReflectionUtil", "classForName", name)
        )
        self._getter, self._walk = cache(self._find_getter), cache(self._assemble)
        self._lookup = gateway.static(_HANDLES, "publicLookup")
        self._function = gateway.static(_TYPES, "genericMethodType", 1)
        self._action = self._type("(Ljava/lang/Object;)V")
        self._queue, self._answer = (
            gateway.new("java.util.ArrayDeque"),
            gateway.new("java.util.ArrayList"),
        )
        self._emit = self._bound(self._answer, "add", "(Ljava/lang/Object;)Z").asType(self._action)
        self._enqueue = self._bound(self._queue, "add", "(Ljava/lang/Object;)Z").asType(self._action)
        bindings = gateway.call("GATEWAY_SERVER", "getGateway")
        register = self._bound(bindings, "putNewObject", "(Ljava/lang/Object;)Ljava/lang/String;")
        self._emit_handle = self._chain(register.asType(self._function), self._emit)
        self._emit_waiting = self._chain(
            self._ignoring(self._bound(self._queue, "size", "()I")), self._emit
        )
        self._leave = self._in_order(self._emit_number(_NOT_VISITED), self._emit_handle)
        self._visits = {depth: gateway.new("java.util.HashMap") for depth in Depth}  # by class
        self._layouts: dict[Layout, Any] = {}  # each with the method handle that reads it

    def walk(self, root: Any, depth: Depth, reader: Any) -> Any:
        """What the layouts build of `root`, from the leaves up."""
        with self._lock:
            while (visits := self._visited(root, depth)) is None:
                pass
        built: list[Any] = [None] * len(visits)
        for at in reversed(range(len(visits))):
            layout, values, links = visits[at]
            for position, below in links:
                values[position] = built[below]
            built[at] = layout.build(reader, *values) if layout else values[0]
        return built[0]

    def _visited(
        self, root: Any, depth: Depth
    ) -> list[tuple[Layout | None, list[Any], list[Any]]] | None:
        """Each node's layout, its values, and where in this list those are that are nodes themselves.

        None if a class had no layout yet, and so the walk must be made again.
        """
        answer, layouts = json.loads(self._walk(depth).apply(root)), list(self._layouts)
        visits: list[tuple[Layout | None, list[Any], list[Any]]] = []
        at, queued, strangers = 0, 1, []
        while at < len(answer):
            if (number := answer[at]) < 0:
                handle = Handle(answer[at + 1], self._gateway)
                strangers += [handle] * (number == _NEW_CLASS)
                visits.append((None, [handle], []))
                at += 2
                continue
            layout, links = layouts[number], list[Any]()
            values = answer[at + 1 : at + 2 + len(layout.fields)]
            for position, (read, _, _) in enumerate(layout.fields, 1):
                if read is Read.VALUE or read is Read.TAG:
                    continue
                if read is Read.HANDLE:
                    values[position] = Handle(values[position], self._gateway)
                elif read is Read.TEXTS:
                    values[position] = values[position].split(jvm.SEPARATOR) if values[position] else []
                else:  # The value is the length of the queue, from which this node has been taken.
                    first, queued = queued, len(visits) + 1 + values[position]
                    links.append((position, first if read is Read.NODE else slice(first, queued)))
            visits.append((layout, values, links))
            at += len(values) + 1
        for stranger in strangers:
            self._learn(stranger)
        return None if strangers else visits

    def _learn(self, thing: Any) -> None:
        kind = thing.getClass()
        if self._visits[Depth.PLANS].containsKey(kind):
            return
        layout = self._layout_of(thing, kind)
        if layout not in self._layouts:
            fields = (Field(Read.VALUE, "productPrefix"), *layout.fields)
            actions = (self._reading(layout.owner, field) for field in fields)
            self._layouts[layout] = self._in_order(self._emit_number(len(self._layouts)), *actions)
        visit = self._layouts[layout]
        self._visits[Depth.NOTHING].put(kind, self._leave)
        self._visits[Depth.EXPRESSIONS].put(kind, self._leave if layout.is_plan else visit)
        self._visits[Depth.PLANS].put(kind, visit)

    def _assemble(self, depth: Depth) -> Any:
        """The Scala function that makes one walk. It loops over a queue, as trees can be very deep."""
        static = self._gateway.static
        poll = self._bound(self._queue, "poll", "()Ljava/lang/Object;")
        present = self._lookup.findStatic(
            self._class("java.util.Objects"), "nonNull", self._type("(Ljava/lang/Object;)Z")
        )
        polled = static(
            "scala.collection.Iterator", "continually", self._as_scala(poll, "scala.Function0")
        )
        take_while = self._bound(
            polled,
            "takeWhile",
            "(Lscala/Function1;)Lscala/collection/Iterator;",
            "scala.collection.Iterator",
        )
        waiting = self._ignoring(take_while.bindTo(self._as_scala(present)))
        mapper = self._gateway.new("com.fasterxml.jackson.databind.ObjectMapper")
        write = self._bound(mapper, "writeValueAsString", "(Ljava/lang/Object;)Ljava/lang/String;")
        steps = self._in_order(
            *(
                self._ignoring(self._bound(each, "clear", "()V")).asType(self._action)
                for each in (self._queue, self._answer)
            ),
            self._by_class(Depth.PLANS),
            self._chain(waiting, self._for_each(self._by_class(depth), "scala.collection.Iterator")),
        )
        whole = static(_HANDLES, "foldArguments", self._ignoring(write.bindTo(self._answer)), steps)
        # py4j cannot call a proxy, but it can call Scala's own function around it.
        return static("scala.Predef", "$conforms").andThen(self._as_scala(whole))

    def _by_class(self, depth: Depth) -> Any:
        static, descriptor = (
            self._gateway.static,
            "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;",
        )
        stranger = self._in_order(self._emit_number(_NEW_CLASS), self._emit_handle)
        look_up = self._with_last(self._bound(self._visits[depth], "getOrDefault", descriptor), stranger)
        invoker = static(_HANDLES, "invoker", self._action)
        chosen = self._chain(self._getter(_OBJECT, "getClass")[0], look_up)
        chosen = chosen.asType(self._function.changeReturnType(invoker.type().parameterType(0)))
        return static(_HANDLES, "foldArguments", invoker, chosen)

    def _reading(self, owner: str, field: Field) -> Any:
        getters = []
        for name in filter(None, field.getters.split(".")):
            getter, owner = self._getter(_OBJECT if name == "toString" else owner, name)
            getters.append(getter)
        if field.read is Read.VALUE:
            return self._chain(*getters, self._emit)
        if field.read is Read.HANDLE:
            return self._chain(*getters, self._emit_handle)
        if field.read is Read.TEXTS:
            join = self._method(_SEQUENCE, "mkString", "(Ljava/lang/String;)Ljava/lang/String;")
            return self._chain(*getters, self._with_last(join, jvm.SEPARATOR), self._emit)
        if field.read is Read.TAG:
            descriptor = "(Lorg/apache/spark/sql/catalyst/trees/TreeNodeTag;)Lscala/Option;"
            tag = self._gateway.static(*field.argument.rsplit(".", 1))
            look_up = self._with_last(self._method(owner, "getTagValue", descriptor), tag)
            return self._chain(look_up, self._getter("scala.Option", "isDefined")[0], self._emit)
        enqueue = self._enqueue
        if field.argument:
            test = self._bound(self._class(field.argument), "isInstance", "(Ljava/lang/Object;)Z")
            nothing = self._getter(_OBJECT, "getClass")[0].asType(self._action)
            enqueue = self._gateway.static(_HANDLES, "guardWithTest", test, enqueue, nothing)
        for _ in range([Read.NODE, Read.NODES, Read.ROWS].index(field.read)):
            enqueue = self._for_each(enqueue, _SEQUENCE)
        return self._in_order(self._chain(*getters, enqueue), self._emit_waiting)

    # What follows makes and combines method handles. Nearly all of them take one Object.

    def _find_getter(self, owner: str, name: str) -> tuple[Any, str]:
        """With the class of its result."""
        utilities = "org.apache.commons.lang3.reflect.MethodUtils"
        method = self._gateway.static(utilities, "getAccessibleMethod", self._class(owner), name, None)
        if (
            method is None
        ):  # A Scala trait has the methods of its parent class, but its interface does not.
            return self._getter(_EXPRESSION, name)
        return self._lookup.unreflect(method).asType(self._function), method.getReturnType().getName()

    def _type(self, descriptor: str) -> Any:
        loader = self._class("org.apache.spark.sql.Row").getClassLoader()
        return self._gateway.static(_TYPES, "fromMethodDescriptorString", descriptor, loader)

    def _method(self, owner: str, name: str, descriptor: str) -> Any:
        return self._lookup.findVirtual(self._class(owner), name, self._type(descriptor))

    def _bound(self, receiver: Any, name: str, descriptor: str, owner: str = "") -> Any:
        return self._method(owner or receiver.getClass().getName(), name, descriptor).bindTo(receiver)

    def _with_last(self, method: Any, argument: Any) -> Any:
        """A method handle of two arguments, with the second filled in."""
        given = self._gateway.static(_HANDLES, "constant", method.type().parameterType(1), argument)
        return self._gateway.static(_HANDLES, "collectArguments", method, 1, given).asType(
            self._function
        )

    def _ignoring(self, method: Any) -> Any:
        """A method handle of no arguments, as one that ignores its one."""
        ignored = self._function.parameterList()
        return self._gateway.static(_HANDLES, "dropArguments", method, 0, ignored).asType(self._function)

    def _emit_number(self, number: int) -> Any:
        constant = self._gateway.static(_HANDLES, "constant", self._class(_OBJECT), number)
        return self._chain(self._ignoring(constant), self._emit)

    def _for_each(self, action: Any, owner: str) -> Any:
        method = self._method(owner, "foreach", "(Lscala/Function1;)V")
        return self._with_last(method, self._as_scala(action)).asType(self._action)

    def _chain(self, *methods: Any) -> Any:
        """Each is given the result of the one before."""
        return reduce(lambda a, b: self._gateway.static(_HANDLES, "filterReturnValue", a, b), methods)

    def _in_order(self, *actions: Any) -> Any:
        """Each is given the same argument."""
        return reduce(lambda a, b: self._gateway.static(_HANDLES, "foldArguments", b, a), actions)

    def _as_scala(self, method: Any, interface: str = "scala.Function1") -> Any:
        proxies = "java.lang.invoke.MethodHandleProxies"
        return self._gateway.static(proxies, "asInterfaceInstance", self._class(interface), method)
