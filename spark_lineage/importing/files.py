"""The JSON objects in a file, however it is laid out: one a line, in an array, or indented.

`json.load` would hold a whole array in memory, and lose all of it to one bad line.
"""

import codecs
import gzip
import json
import re
import zlib
from collections.abc import Iterator
from io import BufferedReader
from typing import Any

MAX_EVENT = 32_000_000  # characters

_CHUNK = 1 << 16
_TOO_LARGE = f"it is larger than the limit of {MAX_EVENT / 1e6:.0f} MB"
# An array's punctuation, and the BOM that each of several joined files brings.
_BETWEEN = re.compile(r"[\s,\ufeff\[\]]*")
_OPENS_INDENTED = re.compile(r"\{\s*?\n")
_ENDS_ITEM = re.compile(r"\s*(?:[,\]]|\Z)")
_UNDECODED = re.compile("[\udc80-\udcff]")
_decode = json.JSONDecoder().raw_decode


class Unreadable(ValueError):
    """Why a line or an event is left out. It quotes nothing of it, as that may be a secret."""


def objects(file: BufferedReader) -> Iterator[tuple[int, Any]]:
    """Each object or item of an array, with its first line. An Unreadable stands for a bad one."""
    text, open_arrays = _Text(file), 0
    while True:
        between = text.take(_BETWEEN.match(text.buffer, text.at).end())  # type: ignore[union-attr]
        open_arrays += between.count("[") - between.count("]")
        if text.at == len(text.buffer):
            if text.read_more():
                continue
            break
        line = text.line
        try:
            yield line, _value(text, in_array=open_arrays > 0)
        except Unreadable as error:
            yield line, error
            open_arrays = 0
            _skip(text)
    if text.damage or open_arrays > 0:
        yield text.line, Unreadable(text.damage or "the file ends inside an array")


def _value(text: "_Text", in_array: bool) -> Any:
    if text.buffer[text.at] != "{" and not in_array:
        raise Unreadable("it is not a JSON object")
    while True:
        try:
            found, end = _decode(text.buffer, text.at)
        except json.JSONDecodeError as error:
            # No token spans lines. So if the error's line is whole, more text cannot mend it.
            is_final = text.buffer.find("\n", error.pos) >= 0
            if not is_final and len(text.buffer) - text.at > MAX_EVENT:
                raise Unreadable(f"{_TOO_LARGE}, or is not JSON") from None
            if is_final or not text.read_more():
                raise Unreadable(f"it is not JSON ({error.msg.removesuffix(' at')})") from None
        except (ValueError, RecursionError):
            raise Unreadable("it is nested too deeply, or has an endless number") from None
        else:
            if end - text.at > MAX_EVENT:
                text.take(end - 1)
                raise Unreadable(_TOO_LARGE)
            if not isinstance(found, dict) and not _ENDS_ITEM.match(text.buffer, end):
                raise Unreadable("it is not a JSON object")
            source = text.take(end)
            is_text = source.isascii() or not _UNDECODED.search(source)
            return found if is_text else Unreadable("it is not UTF-8")


def _skip(text: "_Text") -> None:
    """Pass a bad line. If it opens an indented object, pass all up to that object's closing line."""
    is_indented, depth = _OPENS_INDENTED.match(text.buffer, text.at), text.column
    inside = re.compile(rf"[ \t]{{{depth + 1}}}|[ \t]*(?:[\"}}]|\r?\n)")
    while True:
        while (end := text.buffer.find("\n", text.at)) < 0:
            text.take(len(text.buffer))
            if not text.read_more():
                return
        text.take(end + 1)
        if len(text.buffer) - text.at < _CHUNK:
            text.read_more()
        if not (is_indented and inside.match(text.buffer, text.at)):
            return


class _Text:
    """A window on a file's text."""

    def __init__(self, file: BufferedReader) -> None:
        self._file: Any = gzip.open(file) if file.peek(2)[:2] == b"\x1f\x8b" else file  # noqa: SIM115
        self._decoder: codecs.IncrementalDecoder | None = None
        self.buffer, self.at, self.line, self.column, self.damage = "", 0, 1, 0, ""

    def take(self, end: int) -> str:
        taken, self.at = self.buffer[self.at : end], end
        lines = taken.count("\n")
        self.line += lines
        self.column = len(taken) - taken.rfind("\n") - 1 + (0 if lines else self.column)
        return taken

    def read_more(self) -> bool:
        """Doubles what is left, so that a large object is parsed only a few times. False at the end."""
        parts, size = [self.buffer[self.at :]], 0
        wanted = min(len(parts[0]), MAX_EVENT - len(parts[0]))
        while size <= max(wanted, 0) and (part := self._next_part()) is not None:
            parts.append(part)
            size += len(part)
        self.buffer, self.at = "".join(parts), 0
        return size > 0

    def _next_part(self) -> str | None:
        try:
            data = b"" if self.damage else self._file.read1(_CHUNK)
            if not self._decoder:  # PowerShell writes UTF-16.
                is_wide = data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
                encoding = "utf-16" if is_wide else "utf-8"
                self._decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
            return self._decoder.decode(data) if data else None
        except (OSError, EOFError, zlib.error, UnicodeError) as error:
            self.damage = f"the rest of the file cannot be read ({type(error).__name__})"
            return None
