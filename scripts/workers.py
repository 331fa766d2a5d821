"""`pricer worker` or `pricer gateway` as a real process, for tests and benchmarks."""

import json
import os
import sys
import urllib.error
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

    def get(self, path, body=None, errors=False):
        """With a body it posts. With `errors` it returns a refusal's text too."""
        url, data = f"http://127.0.0.1:{self.port}{path}", body and json.dumps(body).encode()
        try:
            reply = urllib.request.urlopen(url, data, timeout=30)
        except urllib.error.HTTPError as refusal:
            if not errors:
                raise
            reply = refusal
        with reply:
            return reply.read().decode()

    def health(self):
        try:
            return self.get("/health", errors=True)
        except OSError as error:
            return str(error)

    def ready(self):
        return self.health() == "ok\n"

    def terminate(self):
        self.process.terminate()
        return self.process.wait(timeout=120)
