"""A real Marquez on loopback, on the `postgres` fixture."""

import json

import pytest

from tests.integration.servers import HOST, QUICK_JVM, free_port, serving
from tests.jars import jars

SERVER = "io.github.marquezproject:marquez-api:0.50.0"


@pytest.fixture(scope="session")
def marquez(postgres, tmp_path_factory):
    """Its URL."""
    folder, port = tmp_path_factory.mktemp("marquez"), free_port()
    postgres.sql("CREATE DATABASE marquez")
    settings = {
        "server": {
            "applicationConnectors": [{"type": "http", "bindHost": HOST, "port": port}],
            "adminConnectors": [{"type": "http", "bindHost": HOST, "port": free_port()}],
        },
        "db": {
            "driverClass": "org.postgresql.Driver",
            "url": postgres.url("marquez"),
            "user": postgres.user,
            "password": postgres.password,
        },
        "migrateOnStartup": True,
        "search": {"enabled": False},
        "graphql": {"enabled": False},
    }
    (folder / "marquez.yml").write_text(json.dumps(settings))
    (jar,) = jars(SERVER, alone=True)
    command = ["java", *QUICK_JVM, "-jar", jar, "server", folder / "marquez.yml"]
    with serving(command, folder / "log", lambda: "Server: Started" in (folder / "log").read_text()):
        yield f"http://{HOST}:{port}"
