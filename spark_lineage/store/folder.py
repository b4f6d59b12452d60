"""The few things that a FileStore asks of a file system."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf
from typing import Any, BinaryIO

from spark_lineage import redact
from spark_lineage.model import MASK
from spark_lineage.store.errors import StoreError

# These show an object only when it is whole, and their rename is a copy.
_OBJECT_STORES = {"s3", "s3a", "gs", "gcs", "abfs", "az", "oss", "oci"}
# Wider than `redact.LOGIN`, which must find a URL's end in other text: `me:12/ab@host` is a login too.
_LOGIN = re.compile(r"(?<=://)(?:[^/@:]*:.*|[^/]*)@")
_SECRET_OPTION = re.compile(f"{redact.CREDENTIAL}|pass|connection", re.IGNORECASE)
_UNFINISHED = ".tmp"


def open_folder(url: str, options: dict[str, Any]) -> "LocalFolder | RemoteFolder":
    """Touches nothing: the folder may be gone, or its driver not installed."""
    path = re.sub(r"^file:(//(localhost)?)?(?=/)", "", url)
    return RemoteFolder(url, options) if "://" in path else LocalFolder(path)


class LocalFolder:
    """A mounted folder. Importing fsspec would cost a job more than all its appends."""

    def __init__(self, path: str) -> None:
        self.name = self.identity = os.path.abspath(os.path.expanduser(path))

    def exists(self) -> bool:
        return os.path.exists(self.name)

    def names(self, folder: str) -> list[str]:
        with self._errors(), suppress(FileNotFoundError):
            return [f"{folder}/{name}" for name in os.listdir(f"{self.name}/{folder}")]
        return []

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        with self._errors(), open(f"{self.name}/{name}", "rb") as file:
            yield file

    def read(self, names: list[str], limit: float = inf) -> Iterator[tuple[str, Any]]:
        """The bytes of each file that is still there, or None for one of over `limit` bytes."""
        for name in names:
            with suppress(FileNotFoundError), self.open(name) as file:
                yield name, file.read() if os.fstat(file.fileno()).st_size <= limit else None

    def publish(self, name: str, data: bytes, *, durable: bool = False) -> None:
        path = f"{self.name}/{name}"
        with self._errors():
            os.makedirs(os.path.dirname(path), exist_ok=True)
            try:
                with open(path + _UNFINISHED, "xb") as file:
                    file.write(data)
                    if durable:
                        file.flush()
                        os.fsync(file.fileno())
                os.rename(path + _UNFINISHED, path)
            except OSError:
                with suppress(OSError):
                    os.remove(path + _UNFINISHED)
                raise

    def remove(self, name: str) -> None:
        with self._errors(), suppress(FileNotFoundError):
            os.remove(f"{self.name}/{name}")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise
        except OSError as error:
            raise StoreError(f"the store at {self.name} cannot be used: {error}") from error


class RemoteFolder:
    """A folder at any fsspec URL."""

    def __init__(self, url: str, options: dict[str, Any]) -> None:
        self._url, self._options = url.rstrip("/"), options
        self.name = _LOGIN.sub("", self._url).partition("?")[0]
        self.identity = repr((self._url, sorted(options.items())))  # only ever hashed

    def exists(self) -> bool:
        with self._connect() as (fs, root):
            return bool(fs.exists(root))

    def names(self, folder: str) -> list[str]:
        with suppress(FileNotFoundError), self._connect() as (fs, root):
            fs.invalidate_cache()
            paths = fs.ls(f"{root}/{folder}", detail=False)
            return [f"{folder}/{path.rpartition('/')[2]}" for path in paths]
        return []

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        with self._connect() as (fs, root), fs.open(f"{root}/{name}", "rb") as file:
            yield file

    def read(self, names: list[str], limit: float = inf) -> Iterator[tuple[str, Any]]:
        """The bytes of each file that is still there, or None for one of over `limit` bytes."""
        from concurrent.futures import ThreadPoolExecutor

        def fetch(name: str) -> tuple[str, bytes | None] | None:
            with suppress(FileNotFoundError), self._connect() as (fs, root):
                path = f"{root}/{name}"
                return name, fs.cat_file(path) if fs.size(path) <= limit else None
            return None

        with ThreadPoolExecutor(16) as pool:
            yield from filter(None, pool.map(fetch, names))

    def publish(self, name: str, data: bytes, *, durable: bool = False) -> None:
        with self._connect() as (fs, root):
            path = f"{root}/{name}"
            protocols = [fs.protocol] if isinstance(fs.protocol, str) else fs.protocol
            if _OBJECT_STORES.intersection(protocols):
                fs.pipe_file(path, data)
            else:
                fs.makedirs(path.rpartition("/")[0], exist_ok=True)
                fs.pipe_file(path + _UNFINISHED, data)
                fs.mv(path + _UNFINISHED, path)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError), self._connect() as (fs, root):
            fs.rm_file(f"{root}/{name}")

    @contextmanager
    def _connect(self) -> Iterator[tuple[Any, str]]:
        """fsspec keeps the connection, per process. Its errors may quote the URL, so none gets out."""
        try:
            from fsspec.core import url_to_fs

            yield url_to_fs(self._url, **self._options)
        except StoreError:
            raise
        except FileNotFoundError as error:
            raise FileNotFoundError(f"{self.name}: {self._scrub(str(error))}") from None
        except Exception as error:
            cause = self._scrub(f"{type(error).__name__}: {error}")
            raise StoreError(f"the store at {self.name} cannot be used: {cause}") from None

    def _scrub(self, text: str) -> str:
        from urllib.parse import quote, unquote

        secrets = [*_url_secrets(self._url), *_option_secrets(self._options)]
        spellings = {s for secret in secrets for s in (secret, unquote(secret), quote(secret, safe=""))}
        for secret in sorted(filter(None, spellings), key=len, reverse=True):
            text = text.replace(secret, MASK)
        return text


def _url_secrets(url: str) -> Iterator[str]:
    for login in _LOGIN.findall(url):
        yield from re.split("[:@/]", login)
    yield from re.findall(r"[?&][^=&]+=([^&]+)", url)


def _option_secrets(options: dict[Any, Any]) -> Iterator[str]:
    for key, value in options.items():
        if isinstance(value, dict):
            yield from _option_secrets(value)
        elif _SECRET_OPTION.search(str(key)):
            values = value if isinstance(value, tuple | list) else [value]
            yield from (each for each in values if isinstance(each, str))
