"""What users install works away from the checkout."""

import json
import shutil
import subprocess
import sys
import tomllib
import urllib.request

import pytest
from packaging.requirements import Requirement

from pricer.cli import app
from scripts.programs import ROOT
from scripts.workers import Worker
from tests.live import CATALOG, eventually, need, samples

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIRED = [Requirement(line) for line in PROJECT["dependencies"]]
PIP = [sys.executable, "-m", "pip", "--quiet"]
INSTALL = [*PIP, "--python", "env/bin/python", "install", "--no-compile"]

# Takes away two things that Windows lacks. It is no test of Windows itself.
LIKE_WINDOWS = """
import asyncio, sys
sys.modules["uvloop"] = None
asyncio.SelectorEventLoop.add_signal_handler = asyncio.AbstractEventLoop.add_signal_handler
"""


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def lowest(requirement):
    [version] = [each.version for each in requirement.specifier if each.operator in (">=", "==")]
    return f"{requirement.name}=={version}"


def run_the_offline_commands(command, folder):
    assert json.loads(run(*command, *"demo --json --buyers 300".split(), cwd=folder))["products"]
    assert "True best" in run(*command, *"demo --buyers 300".split(), cwd=folder)
    rows = "".join(f"{10 + n % 3},{int(n % 7 > n % 3)},{1_700_000_000 + n}\n" for n in range(300))
    (folder / "log.csv").write_text(f"price,bought,time\n{rows}")
    for name, options in {
        "simulate": "--buyers 200 --policy auto --policy thompson",
        "replay": "log.csv --random --policy thompson",
    }.items():
        run(*command, name, *options.split(), "--report", f"{name}.html", cwd=folder)
        assert "<svg" in (folder / f"{name}.html").read_text()


def test_a_clean_install_runs_the_demo_and_a_worker(live, tmp_path):
    """From a wheel and then from git, in one environment, since the libraries are the same."""
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT, cwd=tmp_path)
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    live.callback(shutil.rmtree, tmp_path / "env")
    command, wheel = tmp_path / "env/bin/pricer", next(tmp_path.glob("streaming_pricer-*.whl"))
    for kind, source in {"wheel": wheel, "git": f"git+{ROOT.as_uri()}"}.items():
        live.variables["PRICER_NAMESPACE"] += f"-{kind}"
        assert not command.exists()
        run(*INSTALL, "--constraint", ROOT / "constraints.txt", source, cwd=tmp_path)
        demo = run(command, "demo", "--json", "--buyers", "300", cwd=tmp_path)
        assert json.loads(demo)["products"]
        worker = live.worker(launcher=[command])
        live.send(live.topics.arrivals, {"id": "a", "product": "palm"})
        assert live.quotes(1)[0]["reason"] == "policy"
        assert worker.terminate() == 0
        assert [path.name for path in worker.folder.iterdir()] == ["log"]
        run(*PIP, "--python", "env/bin/python", "uninstall", "-y", PROJECT["name"], cwd=tmp_path)


def test_the_lowest_declared_versions_run_every_command(live, tmp_path):
    need(sys.version_info < (3, 13), "Python 3.11 or 3.12, for which those versions have wheels")
    (tmp_path / "lowest.txt").write_text("\n".join(map(lowest, REQUIRED)))
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    live.callback(shutil.rmtree, tmp_path / "env")
    run(*INSTALL, "--constraint", "lowest.txt", ROOT, cwd=tmp_path)

    command = [tmp_path / "env/bin/pricer"]
    for each in app.registered_commands:
        assert f"pricer {each.name}" in run(*command, each.name, "--help", cwd=tmp_path)
    run_the_offline_commands(command, tmp_path)

    live.catalog.write_text(CATALOG + "list_price = 99.99\n")
    worker = live.worker(launcher=command)
    gateway = Worker(live.catalog, live.variables, role="gateway", launcher=command)
    live.enter_context(gateway)

    def reason():
        url, arrival = f"http://127.0.0.1:{gateway.port}/quotes", b'{"product": "palm"}'
        with urllib.request.urlopen(url, arrival, timeout=30) as reply:
            return json.load(reply)["reason"]

    eventually(lambda: reason() == "policy")
    eventually(lambda: sum(samples(worker.get("/metrics"), "pricer_quotes_total")))
    assert (gateway.terminate(), worker.terminate()) == (0, 0)


@pytest.mark.parametrize(
    ("system", "wanted"), [("linux", True), ("darwin", True), ("win32", False)]
)
def test_uvloop_is_required_only_where_it_runs(system, wanted):
    [marker] = [each.marker for each in REQUIRED if each.name == "uvloop"]
    assert (marker is None or marker.evaluate({"sys_platform": system})) == wanted


def test_it_runs_with_no_uvloop_and_no_signal_handlers_on_the_loop(live, tmp_path):
    api = "from pricer import Pricer; print(Pricer([39]).quote().price)"
    assert run(sys.executable, "-c", LIKE_WINDOWS + api, cwd=tmp_path) == "39.0\n"
    command = [sys.executable, "-c", LIKE_WINDOWS + "from pricer.cli import main; main()"]
    run_the_offline_commands(command, tmp_path)

    worker = live.worker(launcher=command)
    live.send(live.topics.arrivals, {"id": "a", "product": "palm"})
    assert live.quotes(1)[0]["reason"] == "policy"
    assert worker.terminate() == 0
