"""`pricer worker` or `pricer gateway` as a real process, for tests and benchmarks."""

import os
import sys
import urllib.request

from scripts.servers import Server


class Worker(Server):
    def __init__(
        self, catalog, variables, *options, role="worker", launcher=(sys.executable, "-m", "pricer")
    ):
        super().__init__()
        self.variables = os.environ | variables
        self._command = [*launcher, role, "--catalog", catalog, "--port", self.port, *options]

    def command(self):
        return list(map(str, self._command))

    def get(self, path):
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=5) as reply:
            return reply.read().decode()

    def ready(self):
        try:
            return self.get("/health") == "ok\n"
        except OSError:
            return False

    def terminate(self):
        self.process.terminate()
        return self.process.wait(timeout=15)
