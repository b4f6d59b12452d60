"""The files of datasets, read and changed without Spark. They are held as bytes, by relative path."""

import csv
import io
import json
import re
import shutil
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq

from tests.warehouses.script import DOUBLE, LONG, TEXT, WORDS

_TYPES = {LONG: pa.int64(), DOUBLE: pa.float64(), TEXT: pa.string(), WORDS: pa.list_(pa.string())}


def load(folder):
    found = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".crc")
    return {str(file.relative_to(folder)): file.read_bytes() for file in found}


def save(folder, files):
    shutil.rmtree(folder, ignore_errors=True)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def encode(dataset, rows):
    """The name and the bytes of a file that holds the rows."""

    def fields(columns):
        return [
            (n, pa.struct(fields(k)) if isinstance(k, dict) else _TYPES[k]) for n, k in columns.items()
        ]

    if dataset.layout == "json":
        return "rows.json", _json(rows)
    if dataset.layout == "csv":
        return "rows.csv", _csv([dataset.columns, *(row.values() for row in rows)])
    return "rows.parquet", _parquet(pa.Table.from_pylist(rows, pa.schema(fields(dataset.columns))))


def _json(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def _csv(lines):
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(lines)
    return text.getvalue().encode()


def _cells(data):
    """Spark writes a quote inside a cell as \\", where Python and pandas double it."""
    return list(csv.reader(io.StringIO(data.decode()), escapechar="\\"))


def _parquet(table):
    pq.write_table(table, sink := io.BytesIO(), store_schema=False)
    return sink.getvalue()


def _table(data):
    return pq.ParquetFile(io.BytesIO(data)).read(use_threads=False)


class Contents:
    """What a reader would find in a dataset, whatever the order of its rows."""

    def __init__(self, columns, rows):
        self.columns = columns  # names and types, in order, where the files have them
        self.rows = [{name: _rounded(value) for name, value in row.items()} for row in rows]

    @classmethod
    def of(cls, dataset, files):
        """A row's folder is its column `/`. The columns of a CSV file without a header are numbers."""
        columns, rows = {}, []
        for name, data in sorted(files.items()):
            found = []
            if name.endswith(".parquet"):
                table = _table(data)
                found = table.to_pylist()
                columns |= {f.name: str(f.type).replace(" not null", "") for f in table.schema}
            elif name.endswith(".json"):
                found = map(json.loads, data.splitlines())
            elif name.endswith(".csv") and (lines := _cells(data)):
                header = range(len(lines[0])) if dataset.layout == "headless" else lines.pop(0)
                found = (dict(zip(header, line, strict=False)) for line in lines)
                columns |= dict.fromkeys(header, "")
            rows += (row | {"/": name.rpartition("/")[0]} for row in found)
        return cls(columns, rows)

    def holds(self, word):
        return word in repr([self.columns, self.rows]).lower()

    def differences(self, other):
        """The columns whose type or values differ, and "" if anything at all does."""

        def values(side, *names):
            return Counter(tuple(row.get(name) for name in names) for row in side.rows)

        names = {name for side in (self, other) for row in (side.columns, *side.rows) for name in row}
        found = {
            name
            for name in names
            if self.columns.get(name) != other.columns.get(name)
            or values(self, name) != values(other, name)
        }
        is_reordered = list(self.columns) != list(other.columns)
        is_different = found or is_reordered or values(self, *names) != values(other, *names)
        return found | {""} if is_different else set()


def _rounded(value):
    """As text. A sum of floats depends on their order."""
    return re.sub(r"\d+\.\d{9,}", lambda found: repr(round(float(found[0]), 6)), repr(value))


def without(value, path, new_name):
    """A row, or a dict of columns, with one column or field dropped or, given a name, renamed."""
    if not isinstance(value, dict):
        return value
    head, *rest = path
    return {
        new_name if name == head and not rest else name: without(inner, rest, new_name)
        if name == head and rest
        else inner
        for name, inner in value.items()
        if name != head or rest or new_name
    }


def altered(dataset, files, path, new_name):
    """As `without`, for all the files of a dataset."""

    def fields(listed, path):
        kinds = {f.name: f.type for f in listed}
        if not path[1:]:
            return list(without(kinds, path, new_name).items())
        return list((kinds | {path[0]: pa.struct(fields(kinds[path[0]], path[1:]))}).items())

    def one(name, data):
        if name.endswith(".parquet"):
            table = _table(data)
            rows = [without(row, path, new_name) for row in table.to_pylist()]
            return _parquet(pa.Table.from_pylist(rows, pa.schema(fields(table.schema, path))))
        if name.endswith(".json"):
            return _json(without(json.loads(line), path, new_name) for line in data.splitlines())
        if not name.endswith(".csv") or not data:
            return data
        # Cells stay as they are typed: Spark escapes quotes in another way than Python does.
        lines = [
            re.findall(r'("(?:\\.|[^"])*"|[^,]*),', f"{line},") for line in data.decode().splitlines()
        ]
        at = list(dataset.columns).index(path[0])
        if not new_name:
            lines = [line[:at] + line[at + 1 :] for line in lines]
        elif dataset.layout == "csv":
            lines[0][at] = new_name
        return "".join(f"{','.join(line)}\n" for line in lines).encode()

    return {name: one(name, data) for name, data in files.items()}
