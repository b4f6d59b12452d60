"""The files as the job's Python sees them: the real ones, beneath what this try has done to them.

What it writes lies in the scratch folder, under its whole path. What it removes is only hidden.
"""

import builtins
import errno
import functools
import io
import os
import pkgutil
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from spark_lineage.dryrun.sandbox import trial

_DEVICES = "/dev/", "/proc/"
_removed: set[str] = set()
_written: set[str] = set()


class _Thread(threading.local):
    sees_real_files = False


_thread = _Thread()


@contextmanager
def _really(is_on: bool = True) -> Iterator[None]:
    before, _thread.sees_real_files = _thread.sees_real_files, is_on
    try:
        yield
    finally:
        _thread.sees_real_files = before


def is_redirecting() -> bool:
    return _thread.sees_real_files


def is_real(path: Any) -> bool:
    """Whether it names a file that must stay as it is. A descriptor or a buffer does not."""
    if not isinstance(path, str | bytes | os.PathLike) or os.fsdecode(path).startswith(_DEVICES):
        return False
    return not f"{_whole(path)}{os.sep}".startswith(trial.current().request.scratch + os.sep)


def is_removed(path: Any) -> bool:
    whole = _whole(path) + os.sep
    return any(whole.startswith(gone + os.sep) for gone in list(_removed))


def _whole(path: Any) -> str:
    with _really():
        return os.path.realpath(os.fsdecode(path))


def _copy_of(path: Any) -> str:
    return os.path.join(trial.current().request.scratch, "written", _whole(path).lstrip(os.sep))


def to_read(path: Any) -> Any:
    if not (_written or _removed) or not is_real(path):
        return path
    with _really():
        copy = _copy_of(path)
        is_copy = os.path.isfile(copy) or (os.path.isdir(copy) and not os.path.isdir(path))
        return copy if is_copy or is_removed(path) else path


def to_write(path: Any, *, keeps: bool = False) -> Any:
    """`keeps` says that it must hold what it held."""
    if not is_real(path):
        return path
    with _really():
        now, copy = to_read(path), _copy_of(path)
        if is_real(copy):
            trial.current().stop("its Python writes through a link, which a dry run cannot contain")
        _written.add(copy)
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        if keeps and now != copy and os.path.isfile(now):
            shutil.copyfile(now, copy)
        return copy


def to_replace(path: Any) -> Any:
    """For a folder that is written anew."""
    if is_real(path):
        _removed.add(_whole(path))
    return to_write(path)


def _error(number: int, path: Any) -> OSError:
    return OSError(number, os.strerror(number), path)


def _must_be_new(path: Any) -> None:
    if os.path.exists(to_read(path)):
        raise _error(errno.EEXIST, path)


def _open(real: Any, file: Any, mode: str = "r", *others: Any, **named: Any) -> Any:
    if opener := named.get("opener"):  # It may open another file than the one that is named.
        return real(file, mode, *others, **named | {"opener": functools.partial(_as_the_job, opener)})
    if "x" in mode:
        _must_be_new(file)
    place = to_write(file, keeps="w" not in mode) if set(mode) & set("wax+") else to_read(file)
    return real(place, mode, *others, **named)


def _as_the_job(function: Callable[..., Any], *arguments: Any) -> Any:
    with _really(False):
        return function(*arguments)


def _os_open(real: Any, path: Any, flags: int, *others: Any, **named: Any) -> Any:
    if not flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
        return real(to_read(path), flags, *others, **named)
    if flags & os.O_EXCL and flags & os.O_CREAT:
        _must_be_new(path)
    place = to_write(path, keeps=not flags & os.O_TRUNC)
    if os.path.isdir(to_read(path)):  # for a file with no name
        os.makedirs(place, exist_ok=True)
    return real(place, flags, *others, **named)


def _look(real: Any, path: Any, *others: Any, **named: Any) -> Any:
    return real(to_read(path), *others, **named)


def _alter(real: Any, path: Any, *others: Any, **named: Any) -> Any:
    if not (is_real(path) and os.path.isdir(to_read(path))):
        real(to_write(path, keeps=True), *others, **named)


def _mkdir(real: Any, path: Any, *others: Any, **named: Any) -> None:
    _must_be_new(path)
    real(to_write(path), *others, **named)


def _remove(real: Any, path: Any, *others: Any, **named: Any) -> None:
    if not is_real(path) or not os.path.exists(to_read(path)):
        real(to_write(path), *others, **named)  # It raises for a missing one, unless told not to.
    elif os.path.isdir(to_read(path)) and real.__name__ != "rmtree":
        if real.__name__ != "rmdir" or _entries(path):
            raise _error(errno.ENOTEMPTY if real.__name__ == "rmdir" else errno.EISDIR, path)
        _hide(path)
    else:
        _hide(path)


def _hide(path: Any) -> None:
    if os.path.isdir(copy := to_replace(path)):
        shutil.rmtree(copy)
    elif os.path.lexists(copy):
        os.remove(copy)


def _rename(real: Any, src: Any, dst: Any, **named: Any) -> None:
    if is_real(src) and os.path.isdir(src) and not is_removed(src):
        # To copy it might take hours.
        trial.current().stop("its Python moves a folder, which a dry run cannot contain")
    real(to_write(src, keeps=True), to_write(dst), **named)
    for path in (src, dst):
        to_replace(path)


def _link(real: Any, src: Any, dst: Any, *others: Any, **named: Any) -> None:
    """It leads to a copy, or a write through it would reach the real file."""
    _must_be_new(dst)
    if real.__name__ == "symlink":
        src = os.path.join(os.path.dirname(os.fsdecode(dst)), os.fsdecode(src))
    is_kept_apart = real.__name__ == "symlink" and not is_real(dst)  # `to_write` follows such a link.
    target = to_read(src) if is_kept_apart else to_write(src, keeps=True)
    real(os.path.abspath(target), to_write(dst), *others, **named)


class _Entry:
    """Of a folder in which some files are copies. It has the path that the job knows."""

    def __init__(self, entry: os.DirEntry[str], folder: str) -> None:
        self._entry, self.path = entry, os.path.join(folder, entry.name)

    def __fspath__(self) -> str:
        return self.path

    def __getattr__(self, name: str) -> Any:
        return getattr(self._entry, name)


def _entries(folder: Any) -> list[_Entry]:
    name, found = os.fsdecode(folder), {}
    if (now := to_read(name)) == name:
        found = {entry.name: entry for entry in os.scandir(name) if not is_removed(entry.path)}
    if now != name or os.path.isdir(_copy_of(name)):
        found |= {entry.name: entry for entry in os.scandir(_copy_of(name))}
    return [_Entry(entry, name) for entry in found.values()]


class _Listing:
    def __init__(self, entries: list[_Entry]) -> None:
        self._entries = iter(entries)

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __iter__(self) -> "_Listing":
        return self

    def close(self, *error: object) -> None:
        pass

    __enter__, __exit__ = __iter__, close


def _list(real: Any, path: Any = ".") -> Any:
    if not (_written or _removed) or isinstance(path, bytes) or not is_real(path):
        return real(path)
    entries = _entries(path)
    return [entry.name for entry in entries] if real.__name__ == "listdir" else _Listing(entries)


class _Redirected:
    """Not a function, which a class that holds it would take for a method."""

    def __init__(self, name: str, real: Callable[..., Any], stand_in: Callable[..., Any]) -> None:
        self._name, self._real, self._stand_in = name, real, stand_in
        functools.update_wrapper(self, real)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        if _thread.sees_real_files or named.get("dir_fd") is not None:
            return self._real(*arguments, **named)
        with _really():
            return self._stand_in(self._real, *arguments, **named)

    def __reduce__(self) -> tuple[Any, ...]:
        """A UDF may hold it."""
        return pkgutil.resolve_name, (self._name,)


def install() -> None:
    stand_ins: list[tuple[Any, str, Callable[..., Any]]] = [
        (builtins, "open", _open),
        (io, "open", _open),
        (os, "open", _os_open),
        (os, "stat lstat access chdir readlink listxattr", _look),
        (os, "chmod chown utime truncate setxattr", _alter),
        (os, "listdir scandir", _list),
        (os, "mkdir", _mkdir),
        (os, "remove unlink rmdir", _remove),
        (shutil, "rmtree", _remove),
        (os, "rename replace", _rename),
        (os, "link symlink", _link),
    ]
    abilities = os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks
    for module, names, stand_in in stand_ins:
        for name in (name for name in names.split() if hasattr(module, name)):
            real = getattr(module, name)
            redirected = _Redirected(f"{module.__name__}:{name}", real, stand_in)
            setattr(module, name, redirected)
            for able in (able for able in abilities if real in able):
                able.add(redirected)
    # These took the real function when they were imported.
    for name, member in (("tarfile", "bltn_open"), ("bz2", "_builtin_open")):
        setattr(__import__(name), member, builtins.open)
