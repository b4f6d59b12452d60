"""Jars from Maven Central, fetched once by `mvn` into the user's cache."""

import fcntl
import hashlib
import os
import subprocess
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "spark-lineage-tests"

_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>tests</groupId><artifactId>jars</artifactId><version>1</version>
<dependencies>{}</dependencies></project>"""
_DEPENDENCY = """<dependency>
<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version><classifier>{}</classifier>
<exclusions>{excluded}</exclusions></dependency>"""
_EVERYTHING = "<exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion>"


def jars(*coordinates: str, alone: bool = False) -> list[Path]:
    """The jars of `group:artifact:version[:classifier]`, with their dependencies unless `alone`."""
    key = " ".join(coordinates) + (" alone" if alone else "")
    folder = CACHE / hashlib.sha256(key.encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    done = folder / "done"
    if not done.exists():
        with open(CACHE / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Two Mavens at once can damage their local repository.
            if not done.exists():
                _fetch(coordinates, alone, folder)
                done.touch()
    return sorted(folder.glob("*.jar"))


def _fetch(coordinates, alone, folder):
    excluded = _EVERYTHING if alone else ""
    dependencies = "".join(_DEPENDENCY.format(*c.split(":"), "", excluded=excluded) for c in coordinates)
    (folder / "pom.xml").write_text(_POM.format(dependencies))
    options = ["-DincludeScope=runtime", "-Dmdep.prependGroupId", f"-DoutputDirectory={folder}"]
    result = subprocess.run(
        ["mvn", "-B", "-q", _GOAL, *options], cwd=folder, capture_output=True, text=True
    )
    if result.returncode:
        raise RuntimeError(f"mvn could not fetch {', '.join(coordinates)}:\n{result.stdout[-3000:]}")
