"""Wrapping a method or property so that it can be put back."""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

Wrap = Callable[[Any], Any]

_patched: dict[tuple[Any, str], tuple[Any, Any]] = {}  # what was there, and what we put there


def patch(owner: Any, name: str, *wraps: Wrap) -> None:
    if (owner, name) in _patched:
        return
    new = wrapped(owner, name, *wraps)
    _patched[owner, name] = vars(owner).get(name), new
    setattr(owner, name, new)


def wrapped(owner: Any, name: str, *wraps: Wrap) -> Any:
    """A method or property, with the innermost wrapper first."""
    original = inspect.getattr_static(owner, name)
    new = _getter(original) or original
    for wrap in wraps:
        new = wrap(new)
    if _getter(original):
        new = type(original)(new)
        getattr(new, "__set_name__", lambda *_: None)(owner, name)
    return new


def undo() -> None:
    """Our wrapper stays, idle, on a method that someone else has wrapped since."""
    for (owner, name), (original, ours) in list(_patched.items()):
        if vars(owner).get(name) is ours:
            delattr(owner, name) if original is None else setattr(owner, name, original)
            del _patched[owner, name]


def members(owner: type) -> Iterator[tuple[str, str]]:
    """The public methods and properties of a class, each with the annotation of its result."""
    for name in dir(owner):
        member = inspect.getattr_static(owner, name)
        function = member if type(member) is classmethod else _getter(member) or member
        is_public = name[0] != "_" or name == "__getitem__"
        if is_public and (inspect.isfunction(function) or hasattr(function, "cache_info")):
            yield name, str(function.__annotations__.get("return", "unstated"))


def _getter(member: Any) -> Any:
    if type(member) is property:
        return member.fget
    if type(member) is classmethod:
        return member.__func__
    return member.func if isinstance(member, functools.cached_property) else None
