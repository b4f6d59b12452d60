"""Events that a store has not taken. They wait on local disk until a job or command delivers them.

Each store has a folder there, laid out like a FileStore and named by a digest of the store's address.
No credential is written, so events are delivered only by a process that opens the same store itself.
"""

import hashlib
import logging
import os
from contextlib import suppress

from spark_lineage import codec, urls
from spark_lineage.errors import StoreError
from spark_lineage.model import RUN_MARKS, Event
from spark_lineage.store.base import LineageStore
from spark_lineage.store.folder import SECRET_OPTION, LocalFolder, RemoteFolder

log = logging.getLogger("spark_lineage")

_OWN_ADDRESS = "_spool_address"  # an attribute of a store that only this process can recognize


def keep(store: LineageStore, event: Event) -> str:
    """Put an event in the first place that takes it, and return its file. Raises if none does."""
    *first, last = _roots()
    for root in first:
        with suppress(OSError, StoreError):
            return _write(root, store, event)
    return _write(last, store, event)


def deliver(store: LineageStore) -> int:
    """Append the events that wait for `store`, and return how many it took. Never raises.

    It takes no lock. Two processes may both deliver an event, and a store counts that as one.
    """
    files, delivered = waiting(store), 0
    for file in files:
        if event := _read(file):
            try:
                store.append(event)
            except Exception as error:
                warn(store, reason(error), files[delivered:])
                break
            discard(file)
            delivered += 1
    with suppress(Exception):  # The starts and ends of runs are worth no warning of their own.
        for file in waiting(store, "runs") if delivered == len(files) else ():
            if mark := _read(file):
                store.append(mark)
                discard(file)
    return delivered


def waiting(store: LineageStore, kind: str = "events") -> list[str]:
    """The files of the events that wait for `store`."""
    files = []
    for root in filter(_is_private, _roots()):
        with suppress(OSError):
            folder = os.path.join(root, address(store), kind)
            files += [
                os.path.join(folder, name) for name in os.listdir(folder) if name.endswith(".json")
            ]
    return files


def discard(file: str) -> None:
    with suppress(OSError):
        os.remove(file)


def warn(store: LineageStore, why: str, files: list[str]) -> None:
    places = dict.fromkeys(os.path.dirname(os.path.dirname(file)) for file in files)
    later = "The next job or command on this machine that can use the store will deliver them"
    if _description(store) is None:
        later = "No other process can tell that they are this store's: read that folder as a FileStore"
    message = "spark-lineage: %s has not taken %d of its events (%s). They are kept in %s. %s."
    log.warning(message, name(store), len(files), why, " and ".join(places), later)


def name(store: LineageStore) -> str:
    """The store, for a message. The `repr` of a user's own class may show a password."""
    folder = _folder(store)
    return f"the store at {folder.name}" if folder else f"the store {type(store).__name__}"


def reason(error: Exception) -> str:
    """Only our own messages are known to hold no credential."""
    if isinstance(error, StoreError):
        return urls.public_in(str(error).rpartition(" cannot be used: ")[2])
    return (isinstance(error, OSError) and error.strerror) or type(error).__name__


def address(store: LineageStore) -> str:
    """The same for every object that opens the same store, whatever its credentials."""
    described = _description(store) or vars(store).setdefault(_OWN_ADDRESS, os.urandom(16).hex())
    return hashlib.sha256(ascii(described).encode()).hexdigest()[:32]


def _description(store: LineageStore) -> object:
    """A user's own store is known by its class and its text attributes, such as a path or a URL.

    None if it holds only other objects: two connections may well lead to two databases.
    """
    if folder := _folder(store):
        return folder.address()
    held = {key: value for key, value in vars(store).items() if key not in ("_indexed", _OWN_ADDRESS)}
    texts = {
        key: _description(value) if isinstance(value, LineageStore) else urls.public_in(str(value))
        for key, value in held.items()
        if isinstance(value, str | os.PathLike | LineageStore) and not SECRET_OPTION.search(key)
    }
    is_plain = all(isinstance(value, str | int | float | None) for value in held.values())
    if any(texts.values()) or is_plain:
        return type(store).__module__, type(store).__qualname__, sorted(texts.items())
    return None


def _folder(store: LineageStore) -> LocalFolder | RemoteFolder | None:
    folder = getattr(store, "folder", None)
    return folder if isinstance(folder, LocalFolder | RemoteFolder) else None


def _roots() -> list[str]:
    """Not the home folder, which on a cluster is often read-only, or on the very NFS that hangs."""
    if os.name == "nt":
        usual = [os.environ.get("LOCALAPPDATA"), os.environ.get("TEMP", "/")]
    else:
        usual = ["/var/tmp", os.environ.get("TMPDIR") or "/tmp"]  # The first outlives a reboot.
    homes = filter(None, [os.environ.get("SPARK_LINEAGE_SPOOL"), *usual])
    own = f"spark-lineage-spool-{os.getuid()}" if hasattr(os, "getuid") else "spark-lineage-spool"
    return list(dict.fromkeys(os.path.join(os.path.expanduser(home), own) for home in homes))


def _is_private(root: str) -> bool:
    """Another user could have made the folder first, to read our events or to plant their own."""
    try:
        found = os.lstat(root)
    except OSError:
        return False
    return not hasattr(os, "getuid") or (found.st_uid == os.getuid() and not found.st_mode & 0o077)


def _write(root: str, store: LineageStore, event: Event) -> str:
    os.makedirs(root, 0o700, exist_ok=True)
    if not _is_private(root):
        raise StoreError(f"{root} is open to another user")
    folder, file = LocalFolder(os.path.join(root, address(store))), f"{os.urandom(16).hex()}.json"
    kind = "runs" if event.action in RUN_MARKS else "events"
    folder.publish(f"{kind}/{file}", codec.encode(event), durable=True)
    return os.path.join(folder.name, kind, file)


def _read(file: str) -> Event | None:
    try:
        with open(file, "rb") as opened:
            return codec.decode(opened.read(), file)
    except FileNotFoundError:  # Another process has delivered it.
        return None
    except (OSError, StoreError) as error:
        log.warning("spark-lineage: an event cannot be delivered, and is left where it is: %s", error)
        return None
