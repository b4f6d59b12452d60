"""Sixteen writers and two compactions on one store, killed at random moments, beside a reader."""

import itertools
import json
import multiprocessing
import os
import random
import time

import spark_lineage as spl
from spark_lineage.store.testing import copy

WRITERS, COMPACTIONS = 16, 2


def write(url, options, log, allowed):
    store, acknowledged = spl.FileStore(url, **options), os.open(log, os.O_WRONLY | os.O_APPEND)
    for n in itertools.count():
        while written(log) >= allowed.value:  # Bursts, or a slow server's backlog would never end.
            time.sleep(0.01)
        event = copy(f"s{n % 5}", "t", time.time())
        store.append(event)
        os.write(acknowledged, f"{event.id}\n".encode())


def written(log):
    return os.path.getsize(log) // 33


def compact(url, options, log, _):
    while True:
        done = spl.FileStore(url, **options).compact()
        with open(f"{log}.compactions", "a") as file:
            file.write(f"{json.dumps(done)}\n")


def stress(url, options, folder, *, kills, preload=()):
    log, compactions = folder / "acknowledged", folder / "acknowledged.compactions"
    log.touch()
    compactions.touch()
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "spark_lineage.store.packs", *preload])
    store, choose = spl.FileStore(url, **options), random.Random(0)

    allowed = context.RawValue("i", 0)

    def start(job):
        process = context.Process(target=job, args=(url, options, str(log), allowed))
        process.start()
        return process

    def assert_nothing_is_lost():
        acknowledged = set(log.read_text().split())
        assert acknowledged - {event.id for event in store.events()} == set()
        return len(acknowledged)

    def packed():
        return [json.loads(line) for line in compactions.read_text().splitlines()]

    jobs = [compact] * COMPACTIONS + [write] * WRITERS
    running = [start(job) for job in jobs]
    try:
        killed, deadline = 0, time.monotonic() + 200
        while killed < kills or sum(files > 0 for files, _, _ in packed()) < 3:
            moment = written(log) + choose.randrange(1, WRITERS)
            allowed.value = moment + WRITERS
            while written(log) < moment:
                assert time.monotonic() < deadline, "the writers or the compactions are stuck"
                assert [process.exitcode for process in running] == [None] * len(jobs)
                time.sleep(0.001)
            at = 0 if killed % 4 == 3 else choose.randrange(COMPACTIONS, len(jobs))
            running[at].kill()
            running[at].join()
            running[at] = start(jobs[at])
            killed += 1
            assert_nothing_is_lost()
    finally:
        for process in running:
            process.kill()
            process.join()
    assert [damaged for _, _, damaged in packed() if damaged] == store.compact().damaged == []
    count = assert_nothing_is_lost()
    print(f"{count} acknowledged events, {killed} kills, {len(packed())} compactions")
