"""Prometheus and Grafana on loopback, with the configuration that the compose file mounts."""

import json
import os
import re
import shutil
import urllib.parse
import urllib.request
from pathlib import Path

from scripts.programs import ROOT, program
from scripts.servers import Server

DEPLOY = ROOT / "deploy"


class Prometheus(Server):
    def __init__(self, worker_ports, interval="5s", options=()):
        super().__init__()
        self.url, self.options = f"http://127.0.0.1:{self.port}", options
        shutil.copytree(DEPLOY / "prometheus", self.folder, dirs_exist_ok=True)
        targets = json.dumps([{"targets": [f"127.0.0.1:{port}" for port in worker_ports]}])
        config = self.folder / "prometheus.yml"
        text = re.sub(
            r"dns_sd_configs:.*", f"static_configs: {targets}", config.read_text(), flags=re.S
        )
        config.write_text(text.replace("5s", interval))

    def command(self):
        return [program("prometheus"), f"--web.listen-address=127.0.0.1:{self.port}", *self.options]

    def api(self, path, **arguments):
        url = f"{self.url}/api/v1/{path}?{urllib.parse.urlencode(arguments)}"
        with urllib.request.urlopen(url, timeout=10) as reply:
            return json.load(reply)["data"]

    def ready(self):
        try:
            return bool(self.api("rules"))
        except OSError:
            return False


class Grafana(Server):
    def __init__(self, binary, prometheus):
        super().__init__()
        self.url, self.binary = f"http://127.0.0.1:{self.port}", Path(binary).resolve()
        dashboards = DEPLOY / "grafana/dashboards"
        shared = re.findall(r"^(\w+)=(.*)", (DEPLOY / "grafana/grafana.env").read_text(), re.M)
        self.variables = os.environ | dict(shared)
        self.variables |= {
            "PROMETHEUS_URL": prometheus.url,
            "PRICER_DASHBOARDS": str(dashboards),
            "GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH": str(dashboards / "revenue.json"),
            "GF_PATHS_PROVISIONING": str(DEPLOY / "grafana/provisioning"),
            "GF_SERVER_HTTP_ADDR": "127.0.0.1",
            "GF_SERVER_HTTP_PORT": str(self.port),
        } | {f"GF_PATHS_{name}": str(self.folder) for name in ("DATA", "LOGS", "PLUGINS")}

    def command(self):
        prefix = self.binary.parent.parent
        home = next((h for h in [prefix / "share/grafana"] if h.exists()), prefix)
        return [self.binary, "server", "--homepath", home]
