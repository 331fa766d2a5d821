"""A deployment of real processes, in a namespace of its own."""

import asyncio
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

import pytest
from msgspec.structs import astuple
from prometheus_client.parser import text_string_to_metric_families

from pricer.errors import ServiceError
from pricer.settings import Settings
from pricer.stream import kafka
from pricer.stream.status import read_status
from scripts.workers import Worker
from tests.forked import Forked

CATALOG = """
[products.palm]
prices = [119, 129, 139, 149, 159, 169]
list_price = 149

[products.xbox]
prices = { min = 49.99, max = 129.99, step = 5 }
cost = 40
"""


def need(available, what):
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def arrival(id, **fields):
    return {"id": id, "product": "palm", **fields}


def outcome(id, result="bought"):
    return {"id": id, "product": "palm", "result": result}


def eventually(check, seconds=120):
    """Returns the first truthy result. The deadline is only there to end a test that has failed."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still {result!r} after {seconds} s"
        time.sleep(0.2)
    return result


def pricer(*arguments, variables=None, cwd="."):
    with tempfile.TemporaryDirectory() as folder:
        outputs = Path(folder, "stdout"), Path(folder, "stderr")
        process = Forked(arguments, os.environ | (variables or {}), Path(cwd).resolve(), *outputs)
        try:
            code = process.wait(120)
        finally:
            process.kill()
        return subprocess.CompletedProcess(process.args, code, *map(Path.read_text, outputs))


class ForkedWorker(Worker):
    def launch(self):
        (log := self.folder / "log").touch()
        self.process = Forked(self.command()[3:], self.variables, self.folder, log, log)


def samples(text, name, **labels):
    return [
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]


class Live(ExitStack):
    show_logs = True  # pytest prints them when a test fails
    forks = True

    def __init__(self, servers, folder):
        super().__init__()
        self.folder, self.catalog = folder, folder / "catalog.toml"
        self.catalog.write_text(CATALOG)
        self.variables = servers | {
            "PRICER_NAMESPACE": f"test-{secrets.token_hex(4)}",
            "PRICER_PARTITIONS": "4",
            "PRICER_CATALOG": str(self.catalog),
        }

    @property
    def settings(self):
        return Settings.from_variables(self.variables)

    @property
    def topics(self):
        return self.settings.topics

    @cached_property
    def admin(self):
        from tests.admin import Admin

        return Admin(self.settings.kafka)

    def set_defaults(self, **defaults):
        lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in defaults.items())
        self.catalog.write_text(f"[defaults]\n{lines}{CATALOG}")

    def worker(self, *options, **keywords):
        kind = ForkedWorker if self.forks and "launcher" not in keywords else Worker
        worker = self.enter_context(kind(self.catalog, self.variables, *options, **keywords))
        if self.show_logs:
            self.callback(lambda: print(worker.log()))
        return worker

    def run(self, *arguments):
        return pricer(*arguments, variables=self.variables)

    def json(self, *arguments):
        done = self.run(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def spawn(self, *arguments):
        process = subprocess.Popen(
            [sys.executable, "-m", "pricer", *map(str, arguments)],
            env=os.environ | self.variables,
            stdout=subprocess.PIPE,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def status(self, product=None):
        found = self.json("status")
        return next(p for p in found["products"] if p["product"] == product) if product else found

    def settled(self, inputs):
        """The status, once this many inputs are accounted for."""

        def check():  # in this process, since starting the command over and over is dear
            with suppress(ServiceError):
                return sum(astuple(asyncio.run(read_status(self.settings, None)).inputs)) >= inputs

        eventually(check)
        return self.status()

    def read_up_to(self, moment):
        """Returns once the workers have read everything sent before then."""
        eventually(lambda: asyncio.run(read_status(self.settings, None)).watermark > moment)

    def send(self, topic, *events, **options):
        """Events are dicts, or the raw bytes of a value."""

        async def send():
            async with kafka.producer(self.settings, enable_idempotence=True) as producer:
                for event in events:
                    raw = not isinstance(event, dict)
                    key = None if raw else event["product"].encode()
                    value = event if raw else json.dumps(event).encode()
                    await producer.send(topic, value, **{"key": key, **options})
                await producer.flush()

        asyncio.run(send())

    def records(self, topic):
        async def read():
            async with kafka.reader(self.settings) as reader:
                return [record async for record in kafka.read_topic(reader, topic)]

        return asyncio.run(read())

    def quotes(self, at_least=0):
        def check():
            found = [json.loads(record.value) for record in self.records(self.topics.quotes)]
            return len(found) >= at_least and [found]

        return eventually(check)[0]
