"""There is no Docker engine in CI, so the compose file's own settings run on local servers."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from scripts.monitoring import Prometheus
from scripts.programs import ROOT, program
from scripts.servers import Kafka, Server, free_port
from tests.live import eventually, pricer

TOKEN = "a-token-for-the-test"


def resolved(**variables):
    command = [program("docker-compose"), "--env-file", os.devnull, "--profile", "gateway"]
    command += ["config", "--format", "json"]
    clean = {name: value for name, value in os.environ.items() if not name.startswith("PRICER_")}
    done = subprocess.run(command, cwd=ROOT, env=clean | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


@pytest.fixture(scope="module")
def services():
    return resolved()


class Container(Server):
    """Runs a service's command with its hosts, ports and mounts moved onto this machine."""

    def __init__(self, service, ports, inside):
        super().__init__()
        self.service, self.ports, self.port = service, ports, ports[inside]
        folders = [Path(each).parent for each in (sys.executable, program("redis-server"))]
        self.variables = {"PATH": ":".join([*map(str, folders), os.environ["PATH"]])}
        self.variables |= {
            name: self.moved(v) for name, v in service.get("environment", {}).items()
        }

    def moved(self, text):
        for volume in self.service.get("volumes", ()):
            here = volume["source"] if volume["type"] == "bind" else str(self.folder / "data")
            text = re.sub(f"(^|=){volume['target']}", rf"\g<1>{here}", text)
        text = re.sub(r"\b(kafka|redis)(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        return re.sub(r"\b\d{4,5}\b", lambda n: str(self.ports.get(int(n[0]), n[0])), text)

    def command(self):
        arguments = list(map(self.moved, self.service["command"]))
        if "build" in self.service:
            return ["pricer", *arguments]
        return [*arguments, "--bind", "127.0.0.1", "--port", str(self.port)]

    def ready(self):
        kind, *test = map(self.moved, self.service["healthcheck"]["test"])
        done = subprocess.run(
            test, shell=kind == "CMD-SHELL", env=self.variables, capture_output=True
        )
        return done.returncode == 0


def test_it_is_pinned_checked_and_on_loopback(services):
    for name, service in services.items():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        assert name == "traffic" or service["healthcheck"]["test"]
        assert all(Path(v["source"]).exists() for v in service["volumes"] if v["type"] == "bind")
    assert "ports" not in services["worker"]
    assert re.search(r"^USER [1-9]", (ROOT / "Dockerfile").read_text(), re.M)

    grafana = Container(services["grafana"], {3000: 0}, 3000)
    assert grafana.variables["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"
    home = Path(grafana.variables["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert json.loads(home.read_text())["uid"] == "pricer-revenue"
    for file in (ROOT / "deploy/grafana/provisioning").glob("*/*.yml"):
        assert set(re.findall(r"\$(\w+)", file.read_text())) <= grafana.variables.keys()
    grafana.__exit__()


def test_demo_traffic_never_follows_the_workers_to_your_kafka():
    own = resolved(PRICER_KAFKA="mine:9092")
    assert own["worker"]["environment"]["PRICER_KAFKA"] == "mine:9092"
    assert "--kafka kafka:29092" in " ".join(own["traffic"]["command"])


def test_its_commands_variables_and_mounts_work_together(services, live):
    ports = {inside: free_port() for inside in (29092, 9092, 9093, 6379, 9400, 8400)}
    stand_in, broker = live.push(Container(services["kafka"], ports, 29092)), Kafka()
    broker.port = ports[29092]
    broker.properties = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): value
        for name, value in stand_in.variables.items()
        if name.startswith("KAFKA_")
    }
    live.enter_context(broker)
    assert stand_in.ready()
    live.enter_context(Container(services["redis"], ports, 6379))
    worker = live.enter_context(Container(services["worker"], ports, 9400))
    gateway = Container(services["gateway"], ports, 8400)
    gateway.variables["PRICER_GATEWAY_TOKEN"] = TOKEN
    live.enter_context(gateway)
    traffic = live.push(Container(services["traffic"], ports, 9400))
    traffic.launch()
    live.callback(lambda: print(worker.log(), traffic.log()))

    config = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())
    [discovery] = config["scrape_configs"][0]["dns_sd_configs"]
    assert discovery["names"] == ["worker"]
    prometheus = Prometheus([ports[discovery["port"]]], interval="1s")
    # Its copy of the mounted folder differs only in listing the worker instead of looking it up.
    prometheus.options = [
        re.sub("=(/etc)?/prometheus", f"={prometheus.folder}", option)
        for option in services["prometheus"]["command"]
    ]
    live.enter_context(prometheus)
    eventually(lambda: prometheus.api("query", query="sum(pricer_purchases_total) > 0")["result"])
    status = pricer("status", "--json", variables=worker.variables)
    assert json.loads(status.stdout)["inputs"]["applied"] > 0


@pytest.mark.parametrize("role", ["worker", "gateway"])
def test_the_kubernetes_arguments_and_probes_work(live, role):
    live.catalog.write_text((ROOT / "deploy/catalog.toml").read_text())
    live.worker()
    deployment = next(yaml.safe_load_all((ROOT / f"deploy/kubernetes/{role}.yaml").read_text()))
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    [port], [mount] = container["ports"], container["volumeMounts"]
    path = "/alive" if role == "gateway" else "/health"  # with no Kafka, it still has list prices
    for probe in ("readinessProbe", "livenessProbe"):
        assert container[probe]["httpGet"] == {"path": path, "port": port["name"]}
    probe = (
        f"import urllib.request as r; r.urlopen('http://127.0.0.1:{port['containerPort']}{path}')"
    )
    service = {
        "build": ".",
        "command": container["args"],
        "volumes": [{"type": "bind", "source": str(live.folder), "target": mount["mountPath"]}],
        "healthcheck": {"test": ["CMD", "python", "-c", probe]},
    }
    pod = Container(service, {port["containerPort"]: free_port()}, port["containerPort"])
    pod.variables |= live.variables | {"PRICER_GATEWAY_TOKEN": TOKEN}
    live.enter_context(pod).process.terminate()
    assert (
        pod.process.wait(deployment["spec"]["template"]["spec"]["terminationGracePeriodSeconds"])
        == 0
    )
