"""What users install works away from the checkout."""

import json
import shutil
import subprocess
import sys

import pytest

from scripts.programs import ROOT


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_clean_install_runs_the_demo_and_a_worker(live, tmp_path, source):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT, cwd=tmp_path)
        target = next(tmp_path.glob("streaming_pricer-*.whl"))
    else:
        target = f"git+{ROOT.as_uri()}"
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    install = ["--python", "env/bin/python", "install", "--no-compile"]
    run(*pip, *install, "--constraint", ROOT / "constraints.txt", target, cwd=tmp_path)

    command = tmp_path / "env/bin/pricer"
    assert json.loads(run(command, "demo", "--json", "--buyers", "300", cwd=tmp_path))["products"]
    worker = live.worker(launcher=[command])
    live.send(live.topics.arrivals, {"id": "a", "product": "palm"})
    assert live.quotes(1)[0]["reason"] == "policy"
    assert worker.terminate() == 0
    assert [path.name for path in worker.folder.iterdir()] == ["log"]
    shutil.rmtree(tmp_path / "env")
