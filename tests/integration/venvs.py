"""Other Python environments, and a Spark for the jobs that they run."""

import os
import subprocess
import sys
from pathlib import Path

import py4j
import pyspark

from tests.sparks import settings

ROOT = Path(__file__).parents[2]


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", "--no-cache", *arguments], check=True)


def venv(folder, *packages):
    """Make a venv, and return the environment variables that activate it."""
    uv("venv", "--python", sys.executable, folder)
    if packages:
        uv("pip", "install", "--python", folder / "bin/python", *packages)
    path = os.pathsep.join([str(folder / "bin"), *os.get_exec_path()])
    return {"PATH": path, "PYSPARK_PYTHON": str(folder / "bin/python"), "PYTHONPATH": ""}


def spark_venv(folder, *packages):
    """A venv with links to this PySpark, as each build of another takes over a gigabyte."""
    active = venv(folder, *packages)
    (installed,) = folder.glob("lib/*/site-packages")
    for module in (pyspark, py4j):
        (installed / module.__name__).symlink_to(Path(module.__file__).parent)
    home = installed / "pyspark"
    return active | {"SPARK_HOME": home, "PATH": f"{home / 'bin'}{os.pathsep}{active['PATH']}"}


def spark_defaults(folder, extra=None):
    """The environment variables that give any job the tests' small Spark on loopback."""
    lines = (f"{key} {value}\n" for key, value in (settings(folder) | (extra or {})).items())
    (folder / "spark-defaults.conf").write_text("".join(lines))
    return {"SPARK_CONF_DIR": str(folder)}


def environment(*additions):
    return {key: str(value) for each in (os.environ, *additions) for key, value in each.items()}
