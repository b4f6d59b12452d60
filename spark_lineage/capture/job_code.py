"""Which files are the job's own: the modules that it has loaded, and the SQL files beside them."""

import itertools
import linecache
import os
import sys
import sysconfig
from functools import cache, lru_cache
from pathlib import Path

from spark_lineage.capture.sites import LIBRARIES

MAX_FOLDERS = 2000
"""How many folders of a project are searched for SQL files."""
MAX_SQL_FILE = 1 << 20

_INSTALLED = {"site-packages", "dist-packages"}


def python_texts(module: str) -> list[str]:
    """The source of each of its modules and notebook cells. `module` is known to be one of its own."""
    return _texts(module.partition(".")[0], len(sys.modules), len(linecache.cache))


@lru_cache(maxsize=8)
def _texts(package: str, *sizes: int) -> list[str]:
    """`sizes` outdate the cache. An installed package is the job's only if it is `package`."""
    cells = (entry for entry in list(linecache.cache.values()) if len(entry) == 4 and entry[1] is None)
    found, standard = [lines for _, _, lines, _ in cells], sysconfig.get_path("stdlib")
    for name, module in list(sys.modules.items()):
        names = getattr(module, "__dict__", {})
        file, top = names.get("__file__"), name.partition(".")[0]
        if isinstance(file, str) and file.endswith(".py") and top not in LIBRARIES:
            is_library = file.startswith(standard) or not _INSTALLED.isdisjoint(file.split(os.sep))
            if top == package or not is_library:
                found.append(linecache.getlines(file, names))
    return list(map("".join, found))


@cache
def project_of(file: str) -> Path:
    """The checkout that holds a file, else its outermost package, else its folder."""
    folders = Path(file).parents
    own = list(itertools.takewhile(lambda folder: folder.name not in _INSTALLED, folders))
    checkout = next((folder for folder in own if (folder / ".git").exists()), None)
    packages = list(itertools.takewhile(lambda folder: (folder / "__init__.py").exists(), own))
    return (
        checkout
        if checkout and len(own) == len(folders)
        else (packages or folders)[-1 if packages else 0]
    )


@cache
def sql_files(project: Path) -> dict[Path, str]:
    found = {}
    for folder, inner, files in itertools.islice(os.walk(project), MAX_FOLDERS):
        inner[:] = sorted(n for n in inner if n[0] != "." and "=" not in n and n not in _NOT_CODE)
        for file in (Path(folder, name) for name in sorted(files) if ".sql" in name.lower()):
            if file.is_file() and file.stat().st_size <= MAX_SQL_FILE and os.access(file, os.R_OK):
                found[file] = file.read_text(encoding="utf-8-sig", errors="replace")
    return found


_NOT_CODE = {*_INSTALLED, "node_modules", "__pycache__", "spark-warehouse", "metastore_db"}
