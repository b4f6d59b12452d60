"""The libraries that reach files without Python's `open`. They are given the paths of the copies."""

import functools
import os
from collections.abc import Callable
from typing import Any

import wrapt

from spark_lineage.dryrun.sandbox import files, trial

_ON_A_SERVER = "its Python would write a file on a server, which a dry run cannot contain"
_LOCAL = "LocalFileSystem", "MemoryFileSystem", "NoneType"


def _local(path: Any, named: dict[str, Any]) -> Any:
    """None for a path on a server."""
    if not isinstance(path, str | os.PathLike):
        return path
    name = os.fspath(path).removeprefix("file://")
    return name if "://" not in name and type(named.get("filesystem")).__name__ in _LOCAL else None


def _read(path: Any, named: dict[str, Any]) -> Any:
    local = _local(path, named)
    return path if local is None else files.to_read(local)


def _written(path: Any, named: dict[str, Any], place: Callable[[Any], Any] = files.to_write) -> Any:
    if (local := _local(path, named)) is None:
        trial.current().stop(_ON_A_SERVER)
    return place(local)


def _folder(path: Any, named: dict[str, Any]) -> Any:
    return _written(path, named, files.to_replace)


def _database(path: Any, named: dict[str, Any]) -> Any:
    name, mark, options = os.fsdecode(path).partition("?") if named.get("uri") else (path, "", "")
    if not (name := os.fsdecode(name).removeprefix("file:")) or "memory" in name[:8] + options:
        return path
    return "file:" * bool(named.get("uri")) + files.to_write(name, keeps=True) + mark + options


_PATHS = {  # by module: the function, the place and name of its path, and what to put there
    "pyarrow": [("output_stream", 0, "source", _written), ("input_stream", 0, "source", _read)],
    "pyarrow.parquet": [
        ("ParquetWriter.__init__", 1, "where", _written),
        ("write_to_dataset", 1, "root_path", _folder),
        ("ParquetFile.__init__", 1, "source", _read),
        ("ParquetDataset.__init__", 1, "path_or_paths", _read),
    ],
    "pyarrow.dataset": [("write_dataset", 1, "base_dir", _folder), ("dataset", 0, "source", _read)],
    "pyarrow.csv": [("write_csv", 1, "output_file", _written), ("read_csv", 0, "input_file", _read)],
    "pyarrow.feather": [("write_feather", 1, "dest", _written), ("read_table", 0, "source", _read)],
    "pyarrow.orc": [
        ("ORCWriter.__init__", 1, "where", _written),
        ("ORCFile.__init__", 1, "source", _read),
    ],
    "pyarrow.ipc": [
        ("RecordBatchFileWriter.__init__", 1, "sink", _written),
        ("RecordBatchStreamWriter.__init__", 1, "sink", _written),
        ("RecordBatchFileReader.__init__", 1, "source", _read),
    ],
    "sqlite3": [("connect", 0, "database", _database), ("dbapi2.connect", 0, "database", _database)],
}


def _redirect(module: Any, function: str, at: int, name: str, place: Callable[..., Any]) -> None:
    def wrapper(real: Any, instance: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        given, index = list(arguments), at - (instance is not None)
        if name in named:
            named[name] = place(named[name], named)
        elif index < len(given):
            given[index] = place(given[index], named)
        return real(*given, **named)

    wrapt.wrap_function_wrapper(module, function, wrapper)


def _redirect_all(paths: list[Any], module: Any) -> None:
    for path in paths:
        _redirect(module, *path)


def _refuse_servers(fsspec: Any) -> None:
    """pandas writes to a URL by way of fsspec."""

    def wrapper(real: Any, system: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        mode = arguments[1] if arguments[1:] else named.get("mode", "rb")
        if "r" not in mode and type(system).__name__ not in _LOCAL:
            trial.current().stop(_ON_A_SERVER)
        return real(*arguments, **named)

    wrapt.wrap_function_wrapper(fsspec, "AbstractFileSystem.open", wrapper)


def install() -> None:
    for module, paths in _PATHS.items():
        wrapt.register_post_import_hook(functools.partial(_redirect_all, paths), module)
    wrapt.register_post_import_hook(_refuse_servers, "fsspec")
