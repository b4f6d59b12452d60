"""OpenLineage's Spark listener, with its defaults and a file transport."""

from contextlib import contextmanager

from tests import jars, sparks

CLASS = "io.openlineage.spark.agent.OpenLineageSparkListener"
JAR = f"io.openlineage:openlineage-spark_{'2.13' if sparks.VERSION >= (4, 0) else '2.12'}:1.53.0"


def settings(folder):
    return {
        "spark.jars": ",".join(map(str, jars.jars(JAR))),
        "spark.extraListeners": CLASS,
        "spark.openlineage.transport.type": "file",
        "spark.openlineage.transport.location": str(folder / "events.jsonl"),
    }


class Switch:
    """Takes the listener off Spark's bus, and puts it back for one job at a time."""

    def __init__(self, spark, folder):
        self.context, self.events = spark._jsc.sc(), folder / "events.jsonl"
        self.bus = self.context.listenerBus()
        (self.listener,) = (one for one in self.bus.listeners() if one.getClass().getName() == CLASS)
        self.bus.waitUntilEmpty(600_000)
        self.context.removeSparkListener(self.listener)

    @contextmanager
    def on(self):
        """The job has ended when the listener has caught up."""
        self.events.write_text("")
        self.context.addSparkListener(self.listener)
        yield
        self.bus.waitUntilEmpty(600_000)
        self.context.removeSparkListener(self.listener)
        with self.events.open() as lines:
            if not any('"inputFields"' in line for line in lines):
                print("  (the listener gave no column lineage)")
