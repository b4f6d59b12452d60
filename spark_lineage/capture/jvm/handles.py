"""References to JVM objects, over PySpark's own py4j connection.

A call on py4j's `JavaObject` costs five times the round trip: each result gets a finalizer, waits for
the cycle collector, and is deleted by a trip of its own. These are plain, and are deleted together.
"""

from functools import cache
from typing import Any

from spark_lineage.capture import worker

_OBJECTS = frozenset("rlahg")  # py4j's codes for objects and Java's collections. It reads arrays for us.


class Gateway:
    def __init__(self, client: Any) -> None:
        from py4j import protocol

        self.client, self._protocol = client, protocol
        self.dropped: list[str] = []
        self._ids = self.call("GATEWAY_SERVER", "getGateway").getBindings().keySet()
        worker.every_second(self._release)

    def call(self, target: str, method: str, *args: Any) -> Any:
        return self.send(f"c\n{target}\n{method}\n", args)

    def static(self, owner: str, method: str, *args: Any) -> Any:
        return self.call(f"z:{owner}", method, *args)

    def new(self, owner: str, *args: Any) -> Any:
        return self.send(f"i\n{owner}\n", args)

    def send(self, command: str, args: tuple[Any, ...] = ()) -> Any:
        for arg in args:
            command += f"r{arg._id}\n" if type(arg) is Handle else self._protocol.get_command_part(arg)
        answer = self.client.send_command(command + "e\n")
        if answer[0] == "y" and answer[1] in _OBJECTS:
            return Handle(answer[2:], self)
        return self._protocol.get_return_value(answer, self.client, *command.split("\n")[1:3])

    def _release(self) -> None:
        if len(self.dropped) > 1 and self.client.is_connected:  # A release drops one itself.
            ids = [self.dropped.pop() for _ in range(len(self.dropped))]
            array = self.static("org.apache.commons.lang3.StringUtils", "split", " ".join(ids))
            self._ids.removeAll(self.static("java.util.Arrays", "asList", array))


class Handle:
    """Its methods are those of the object in the JVM."""

    __slots__ = ("__weakref__", "_gateway", "_id", "_lender")

    def __init__(self, id: str, gateway: Gateway, lender: Any = None) -> None:
        self._id, self._gateway, self._lender = id, gateway, lender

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


def borrowed(java_object: Any) -> Any:
    """A handle on one of PySpark's own objects, which PySpark will delete."""
    return Handle(java_object._target_id, _gateway(java_object._gateway_client), java_object)


_gateway = cache(Gateway)
