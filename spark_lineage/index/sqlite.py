"""A SQLite database that keeps texts compressed, each once. All its SQL runs on SQLite 3.24."""

import hashlib
import sqlite3
import weakref
import zlib
from base64 import b64encode
from collections.abc import Iterator
from itertools import chain
from typing import Any

BLOBS = "CREATE TABLE IF NOT EXISTS blobs(digest PRIMARY KEY, base, data);"


class Sqlite:
    def __init__(self, path: str = ":memory:", below: "Sqlite | None" = None) -> None:
        """What is in `below` is read as if it were here too, and is never changed."""
        self.connection = sqlite3.connect(path, check_same_thread=False)
        weakref.finalize(self, self.connection.close)
        self.run("PRAGMA trusted_schema=OFF")
        self._below = below
        self._bases: dict[tuple[str, int], str] = {}

    def run(self, sql: str, *values: Any) -> sqlite3.Cursor:
        return self.connection.execute(sql, list(map(_bindable, values)))

    def rows(self, sql: str, *values: Any) -> Iterator[Any]:
        own = self.run(sql, *values)
        return chain(self._below.rows(sql, *values), own) if self._below else own

    def insert(self, table: str, **row: Any) -> bool:
        """False, and nothing is added, if its key is taken."""
        sql = f"INSERT OR IGNORE INTO {table}({','.join(row)}) VALUES ({','.join('?' * len(row))})"
        return bool(self.run(sql, *row.values()).rowcount)

    def roll_back(self) -> None:
        self.connection.rollback()
        self._bases.clear()

    def put(self, text: str, group: str | None = None) -> str:
        """Keep a text, and return its digest.

        Texts of one group and length tend to differ in a date or an id only. So the first is the
        `base` of the others: zlib's preset dictionary, with which each takes a few bytes.
        """
        digest = digest_of(text)
        if not self.run("SELECT 1 FROM blobs WHERE digest = ?", digest).fetchone():
            first = digest if group is None else self._bases.setdefault((group, len(text)), digest)
            base = None if first == digest else first
            packer = zlib.compressobj(zdict=self.get(base).encode()) if base else zlib.compressobj()
            self.insert(
                "blobs", digest=digest, base=base, data=packer.compress(text.encode()) + packer.flush()
            )
        return digest

    def get(self, digest: str) -> str:
        (base, data), *_ = self.rows("SELECT base, data FROM blobs WHERE digest = ?", digest)
        return (
            zlib.decompressobj(zdict=self.get(base).encode() if base else b"").decompress(data).decode()
        )

    def merge_blobs(self, schema: str) -> None:
        """A copy that needs no base replaces one that does, so that no base ever has a base."""
        self.run(
            f"""INSERT INTO blobs SELECT digest, base, data FROM {schema}.blobs WHERE true
            ON CONFLICT (digest) DO UPDATE SET base = NULL, data = excluded.data
            WHERE excluded.base IS NULL AND base IS NOT NULL"""
        )


def digest_of(text: str) -> str:
    return b64encode(hashlib.sha256(text.encode()).digest()[:15]).decode()


def _bindable(value: Any) -> Any:
    """A file name may hold a lone surrogate, which SQLite refuses."""
    is_risky = isinstance(value, str) and not value.isascii()
    return value.encode(errors="backslashreplace").decode() if is_risky else value
