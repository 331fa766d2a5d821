"""Runs `pricer` in a process forked from one that has already imported its libraries.

Importing them is most of what a command costs. The package itself is imported afresh each time.
The fault harness, the install tests and the benchmarks start whole interpreters.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
from contextlib import suppress
from signal import SIGKILL, SIGTERM

_CONTEXT = multiprocessing.get_context("forkserver")
# Not Faust, whose presence changes how a command exits, nor Polars, which starts threads.
_CONTEXT.set_forkserver_preload(
    "aiohttp.web aiokafka.admin mode msgspec numpy.random prometheus_client redis.asyncio "
    "rich.progress rich.table typer uvloop yaml".split()
)


class Forked:
    """The part of `subprocess.Popen` that tests use. Its output is appended to two files."""

    def __init__(self, arguments, variables, folder, stdout, stderr):
        self.args = list(map(str, arguments))
        self._process = _CONTEXT.Process(
            target=_run, args=(self.args, dict(variables), str(folder), str(stdout), str(stderr))
        )
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(SIGTERM)

    def kill(self):
        self.send_signal(SIGKILL)


def _run(arguments, variables, folder, *outputs):
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    sys.path[:0] = filter(None, variables.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv[1:] = arguments
    runpy.run_module("pricer", run_name="__main__")
