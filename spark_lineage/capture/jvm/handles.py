"""References to JVM objects, over PySpark's own py4j connection.

Each of py4j's own `JavaObject`s gets a finalizer, waits for the cycle collector, and is deleted by a
round trip of its own. These are plain, and are deleted together.
"""

import threading
import weakref
from functools import cache, cached_property
from typing import Any

from spark_lineage.capture import worker

_SERVER = "GATEWAY_SERVER"
_STRINGS = "org.apache.hadoop.util.StringUtils"
_OBJECTS = frozenset("rlahg")  # py4j's codes for objects and Java's collections. It reads arrays for us.


class Gateway:
    def __init__(self, client: Any) -> None:
        from py4j import protocol

        self.client, self._protocol = client, protocol
        self.dropped: list[str] = []
        self.unfetched: list[weakref.ref[AnalyzedPlan]] = []
        # Each thread of Python's has its own in the JVM, unless PYSPARK_PIN_THREAD is false.
        self.pins_threads = hasattr(client, "thread_connection")
        if self.pins_threads:
            worker.submit(self._answer_at_once)
        worker.every_second(self._fetch)
        worker.every_second(self._release)

    def call(self, target: str, method: str, *args: Any) -> Any:
        return self.send(f"c\n{target}\n{method}\n", args)

    def static(self, owner: str, method: str, *args: Any) -> Any:
        return self.call(f"z:{owner}", method, *args)

    def new(self, owner: str, *args: Any) -> Any:
        return self.send(f"i\n{owner}\n", args)

    def send(self, command: str, args: tuple[Any, ...] = ()) -> Any:
        for arg in args:
            is_ours = isinstance(arg, Handle)
            command += f"r{arg._id}\n" if is_ours else self._protocol.get_command_part(arg)
        answer = self.client.send_command(command + "e\n")
        if answer[0] == "y" and answer[1] in _OBJECTS:
            return Handle(answer[2:], self)
        return self._protocol.get_return_value(answer, self.client, *command.split("\n")[1:3])

    def _answer_at_once(self) -> None:
        """Or the end of each answer over 8 kB, such as a wide schema, would wait 40 ms for an ACK."""
        connection = self.call(_SERVER, "getCallbackClient").getPerThreadConnection()
        connection.getSocket().setTcpNoDelay(True)

    def _fetch(self) -> None:
        while self.unfetched:
            if plan := self.unfetched.pop()():
                plan.fetch()

    def _release(self) -> None:
        if len(self.dropped) > 1 and self.client.is_connected:  # A release drops one itself.
            ids = [self.dropped.pop() for _ in range(len(self.dropped))]
            self._ids.removeAll(self.static(_STRINGS, "getTrimmedStringCollection", ",".join(ids)))

    @cached_property
    def _ids(self) -> Any:
        return self.call(_SERVER, "getGateway").getBindings().keySet()


class Handle:
    """Its methods are those of the object in the JVM."""

    __slots__ = ("__weakref__", "_gateway", "_id", "_identity", "_lender")

    def __init__(self, id: str, gateway: Gateway, lender: Any = None) -> None:
        self._id, self._gateway, self._lender = id, gateway, lender
        self._identity = 0

    def __getattr__(self, name: str) -> Any:
        if name[0] == "_":
            raise AttributeError(name)

        def method(self: Handle, *args: Any) -> Any:
            return self._gateway.send(f"c\n{self._id}\n{name}\n", args)

        setattr(Handle, name, method)
        return getattr(self, name)

    def __str__(self) -> str:
        return str(self.toString())

    def __del__(self) -> None:
        if self._lender is None:
            self._gateway.dropped.append(self._id)


class AnalyzedPlan(Handle):
    """The plan of a Dataset. The user's call does not wait for it: we fetch it when we first need it.

    That is within a second, as until then we hold the Dataset, and with it any shuffle that it has run.
    """

    __slots__ = ("_fetching",)

    def __init__(self, dataset: Any) -> None:
        self._gateway, self._lender = _gateway(dataset._gateway_client), dataset
        self._fetching, self._identity = threading.Lock(), 0
        self._gateway.unfetched.append(weakref.ref(self))

    def fetch(self) -> str:
        with self._fetching:
            if not isinstance(self._lender, Handle):
                self._lender = borrowed(self._lender).logicalPlan()
        return str(self._lender._id)

    _id = property(fetch)  # type: ignore[assignment]


def borrowed(java_object: Any) -> Any:
    """A handle on one of PySpark's own objects, which PySpark will delete."""
    return Handle(java_object._target_id, _gateway(java_object._gateway_client), java_object)


_gateway = cache(Gateway)
