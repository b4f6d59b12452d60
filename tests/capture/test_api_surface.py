"""Every public method of PySpark that makes or writes a DataFrame is tracked, or is a known gap."""

import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pyspark.sql
import pytest

from spark_lineage.capture import calls, patching

pytestmark = pytest.mark.spark

# These only call methods that are tracked, or make their DataFrame where we notice it.
INDIRECT = re.compile(
    r"(SQL|Hive)Context\.\w+|DataFrame\.(transform|to_koalas|pandas_api|to_pandas_on_spark)|broadcast"
)
COVERAGE = (Path(__file__).parents[2] / "docs" / "coverage.md").read_text(encoding="utf-8")


def public_functions():
    for found in pkgutil.walk_packages(pyspark.sql.__path__, "pyspark.sql."):
        if re.search(r"\.(connect|tests|worker|plot|\w*proto\w*|_\w+|\w+_worker)\b", found.name):
            continue
        module = importlib.import_module(found.name)
        if found.name == "pyspark.sql.dataframe" and hasattr(module, "dispatch_df_method"):
            continue  # the abstract parents of Spark 4
        for name, member in vars(module).items():
            if name[0] == "_" or getattr(member, "__module__", None) != found.name:
                continue
            if inspect.isfunction(member):
                yield name, member, str(member.__annotations__.get("return"))
            elif inspect.isclass(member) and not name.endswith("Mixin"):
                for method, returns in patching.members(member):
                    yield f"{name}.{method}", inspect.getattr_static(member, method), returns


def moves_data(name, returns):
    is_frame = "Type[" not in returns and re.search(
        r"(?<![\w.])(Parent|sql\.\w+\.)?DataFrame(?!\w)|sql\.\w+\.DataFrame'", returns
    )
    is_write = re.search(r"Writer\w*\.[a-z]", name) and (
        returns == "None" or "StreamingQuery" in returns
    )
    return is_frame or (is_write and re.match(r"Data(Frame|Stream)Writer|MergeIntoWriter", name))


def is_tracked(function):
    function = getattr(function, "fget", None) or getattr(function, "func", function)
    while function and function.__code__.co_filename != calls.__file__:
        function = getattr(function, "__wrapped__", None)
    return function is not None


def test_nothing_that_makes_or_writes_a_dataframe_is_overlooked():
    found = {
        name: function for name, function, returns in public_functions() if moves_data(name, returns)
    }
    assert {
        "DataFrame.join",
        "GroupedData.agg",
        "DataFrameReader.csv",
        "DataFrameWriterV2.append",
    } <= set(found)
    missed = [name for name, f in found.items() if not is_tracked(f) and not INDIRECT.fullmatch(name)]
    assert [name for name in missed if f"`{name}`" not in COVERAGE] == []
