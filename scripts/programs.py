"""Finds server programs on PATH, or fetches them without root into .servers/."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FETCHED = ROOT / ".servers"

# For each program: its conda-forge package, and what to install by hand instead.
PACKAGES = {
    "redis-server": ("redis-server", "Redis 7 or later (redis-server)"),
    "prometheus": ("prometheus", "Prometheus"),
    "docker-compose": ("docker-compose", "Docker Compose, as docker-compose"),
    "java": ("openjdk=17", "Java 17 or later"),
    "mvn": ("maven", "Maven, or Apache Kafka 4 with its bin folder"),
}


def program(name):
    return shutil.which(name) or _from_conda_forge(name)


def promtool():
    """conda-forge's Prometheus lacks it, so unpack Debian's. None where there is no apt."""
    unpacked = FETCHED / "promtool/usr/bin/promtool"
    if found := shutil.which("promtool"):
        return found
    with _fetching(), tempfile.TemporaryDirectory() as folder:
        for package in ("promtool", "prometheus"):  # newer releases split it off
            if not unpacked.exists() and shutil.which("apt-get"):
                subprocess.run(["apt-get", "download", package], cwd=folder, capture_output=True)
                for archive in Path(folder).glob(f"{package}_*.deb"):
                    subprocess.run(["dpkg", "-x", archive, FETCHED / "promtool"], check=True)
    return str(unpacked) if unpacked.exists() else None


@cache
def java():
    if found := shutil.which("java"):
        banner = subprocess.run([found, "-version"], capture_output=True, text=True).stderr
        if (version := re.search(r'version "(\d+)', banner)) and int(version[1]) >= 17:
            return found
    return _from_conda_forge("java")


def kafka_class_path():
    if launcher := shutil.which("kafka-server-start.sh") or shutil.which("kafka-server-start"):
        home = Path(launcher).resolve().parent.parent
        for jars in (home / "libs", home / "libexec/libs"):
            if jars.is_dir():
                return f"{jars}/*"
    jars, maven_home = FETCHED / "kafka", Path(java()).resolve().parent.parent
    if not jars.exists():
        maven, partial = program("mvn"), FETCHED / "kafka.partial"
        with _fetching():
            if not jars.exists():
                _fetch(
                    "Apache Kafka 4 with its bin folder",
                    [maven, "-q", "-B", "-f", ROOT / "scripts/kafka-pom.xml"],
                    ["dependency:copy-dependencies", f"-DoutputDirectory={partial}"],
                    JAVA_HOME=str(maven_home),
                )
                partial.rename(jars)
    return f"{jars}/*"


def _from_conda_forge(name):
    package, by_hand = PACKAGES[name]
    home = FETCHED / package.partition("=")[0]
    path = home / "bin" / name
    with _fetching():
        if not path.exists():
            if not (micromamba := shutil.which("micromamba")):
                sys.exit(f"Install {by_hand} on PATH, or install micromamba so it can be fetched.")
            shutil.rmtree(home, ignore_errors=True)
            _fetch(
                by_hand,
                [micromamba, "create", "-q", "-y", "-p", home],
                ["--override-channels", "-c", "conda-forge", package],
                MAMBA_ROOT_PREFIX=str(FETCHED / "mamba"),
            )
    return str(path)


@contextmanager
def _fetching():
    FETCHED.mkdir(exist_ok=True)
    with (FETCHED / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _fetch(what, command, arguments, **variables):
    print(f"Fetching into .servers/: {what}", file=sys.stderr)
    done = subprocess.run([*command, *arguments], env=os.environ | variables, stdout=sys.stderr)
    if done.returncode:
        sys.exit(f"That failed. Install {what} on PATH.")
