"""A real PostgreSQL on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from glob import glob
from pathlib import Path

import pytest

from tests.integration.servers import HOST, free_port, serving

DRIVER = "org.postgresql:postgresql:42.7.15"


@dataclass
class Postgres:
    port: int
    host: str = HOST
    user: str = "tester"
    password: str = "pg-s3cret"

    def url(self, database="postgres"):
        return f"jdbc:postgresql://{self.host}:{self.port}/{database}"

    def sql(self, statement, database="postgres"):
        """The rows that the statement gives, one a line."""
        address = f"postgresql://{self.user}:{self.password}@{self.host}:{self.port}/{database}"
        command = [_program("psql"), "-XAt", "-v", "ON_ERROR_STOP=1", "-c", statement, address]
        return subprocess.check_output(command, text=True).strip()


def _program(name):
    # Debian keeps the server's programs off PATH.
    found = shutil.which(
        name, path=os.pathsep.join([*glob("/usr/lib/postgresql/*/bin"), *os.get_exec_path()])
    )
    assert found, f"{name} is missing: install PostgreSQL"
    return found


@pytest.fixture(scope="session")
def postgres():
    server = Postgres(free_port())
    # PostgreSQL refuses to run as root, and another user cannot enter pytest's folders.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        owner = {"user": "nobody"} if os.geteuid() == 0 else {}
        if owner:
            shutil.chown(folder, **owner)
        (folder / "password").write_text(server.password)
        create = [
            _program("initdb"),
            "-NU",
            server.user,
            "-Ascram-sha-256",
            "--pwfile=password",
            "-EUTF8",
        ]
        subprocess.run([*create, "--no-locale", "data"], cwd=folder, check=True, **owner)
        address = ["-h", server.host, "-p", str(server.port)]
        with serving(
            [_program("postgres"), "-FDdata", "-k", "", *address],
            folder / "log",
            lambda: subprocess.call([_program("pg_isready"), "-q", *address]) == 0,
            stop=signal.SIGQUIT,
            cwd=folder,
            **owner,
        ):
            yield server
