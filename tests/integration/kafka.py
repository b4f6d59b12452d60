"""A real one-node Kafka on loopback, which creates a topic on first use."""

import os
import subprocess

import pytest

from tests.integration.servers import HOST, QUICK_JVM, free_port, listening, serving
from tests.jars import jars

BROKER = "org.apache.kafka:kafka_2.13:4.1.2"

_SETTINGS = """
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://{host}:{port},CONTROLLER://{host}:{controller}
controller.listener.names=CONTROLLER
controller.quorum.voters=1@{host}:{controller}
log.dirs={folder}/data
log.cleaner.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
"""


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """The broker's `host:port`."""
    folder, port = tmp_path_factory.mktemp("kafka"), free_port()
    settings = folder / "server.properties"
    settings.write_text(_SETTINGS.format(host=HOST, port=port, controller=free_port(), folder=folder))
    java = ["java", *QUICK_JVM, "-cp", os.pathsep.join(map(str, jars(BROKER)))]
    cluster = "sparkLineageTestsKafkA"
    subprocess.run(
        [*java, "kafka.tools.StorageTool", "format", "-t", cluster, "-c", settings], check=True
    )
    with serving([*java, "kafka.Kafka", settings], folder / "log", lambda: listening(port)):
        yield f"{HOST}:{port}"
