"""The few things that a FileStore asks of a file system."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf
from typing import Any, BinaryIO

from spark_lineage import urls
from spark_lineage.errors import StoreError
from spark_lineage.model import MASK

# These show an object only when it is whole, and their rename is a copy.
_OBJECT_STORES = {"s3", "gs", "gcs", "abfs", "abfss", "az", "oss", "oci"}
SECRET_OPTION = re.compile(r"(?i)pass|pwd|secret|token|credential|auth|key|sig|user|jaas|sas|connection")
_PLACE_OPTION = re.compile(r"endpoint(_url|_override)?|host|port|instance|account_name")
_UNFINISHED = ".tmp"


def open_folder(url: str, options: dict[str, Any]) -> "LocalFolder | RemoteFolder":
    """Touches nothing: the folder may be gone, or its driver not installed."""
    path = re.sub(r"(?i)^file:(//(localhost)?)?(/(?=[a-z]:/)|(?=/))", "", url)
    found = re.match(r"([A-Za-z][\w+.-]+):(//?)(.*)", path, re.DOTALL)  # One letter is a drive.
    if not found:
        return RemoteFolder(url, options) if "://" in path else LocalFolder(path)
    scheme = re.sub(r"^s3[an]$", "s3", found[1].lower())
    # With one slash a URL has no host. But a bucket is needed, and `pathlib` makes one slash of two.
    lacks_host = found[2] == "/" and scheme not in _OBJECT_STORES
    return RemoteFolder(f"{scheme}://{'/' * lacks_host}{found[3]}", options)


class LocalFolder:
    """A mounted folder. Importing fsspec would cost a job more than all its appends."""

    def __init__(self, path: str) -> None:
        self.name = self.identity = os.path.abspath(os.path.expanduser(path))

    def address(self) -> object:
        """What tells it from every other store."""
        return self.name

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
            like = self._made(os.path.dirname(path))
            try:
                with open(path + _UNFINISHED, "xb") as file:
                    _share(file.fileno(), like, 0o666)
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

    def _made(self, folder: str) -> os.stat_result:
        """Make a folder like the one above it, so that all who can use the store can use the folder."""
        with suppress(FileNotFoundError):
            return os.stat(folder)
        like = self._made(os.path.dirname(folder))
        with suppress(FileExistsError):
            os.mkdir(folder)
            # Above the store, only a folder that passes on its group is meant to be shared: /tmp is not.
            if len(folder) > len(self.name) or like.st_mode & stat.S_ISGID:
                _share(folder, like, 0o7777)
        return os.stat(folder)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise
        except OSError as error:
            raise StoreError(f"the store at {self.name} cannot be used: {error}") from error


def _share(file: int | str, like: os.stat_result, bits: int) -> None:
    """Give a new file the group and mode of its folder, whatever the umask. Many mounts have neither."""
    if hasattr(os, "chown"):
        with suppress(OSError):  # What root writes must not lock the store's owner out.
            os.chown(file, like.st_uid if os.geteuid() == 0 else -1, like.st_gid)
        with suppress(OSError):
            os.chmod(file, like.st_mode & bits)


class RemoteFolder:
    """A folder at any fsspec URL."""

    def __init__(self, url: str, options: dict[str, Any]) -> None:
        self._url, self._options = url.rstrip("/"), options
        self.name = urls.public(self._url)
        self.identity = repr((self._url, sorted(options.items())))  # only ever hashed

    def address(self) -> object:
        """What tells it from every other store: its name, and the server that its options choose."""
        configured = {}
        with suppress(ImportError):
            from fsspec.config import conf

            configured = conf.get(self._url.partition(":")[0], {})
        options = dict(_flat(configured | self._options))
        places = (value for key, value in options.items() if _PLACE_OPTION.fullmatch(key))
        return self.name, sorted(urls.public(str(place)).rstrip("/") for place in places)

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

        secrets = [*_url_secrets(self._url, self.name), *_option_secrets(self._options)]
        spellings = {s for secret in secrets for s in (secret, unquote(secret), quote(secret, safe=""))}
        for secret in sorted(filter(None, spellings), key=len, reverse=True):
            text = text.replace(secret, MASK)
        return text


def _url_secrets(url: str, name: str) -> list[str]:
    """Each piece of a URL that is no piece of its name."""
    public = set(re.split(r"[:@/?&=;#]", name))
    return [piece for piece in re.split(r"[:@/]|[?&;#][\w.-]+=", url) if piece not in public]


def _option_secrets(options: dict[Any, Any]) -> Iterator[str]:
    for key, value in _flat(options):
        values = value if isinstance(value, tuple | list) else [value]
        for text in (each for each in values if isinstance(each, str)):
            yield from [text] if SECRET_OPTION.search(key) else _url_secrets(text, urls.public(text))


def _flat(options: dict[Any, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in options.items():
        yield from _flat(value) if isinstance(value, dict) else [(str(key), value)]
