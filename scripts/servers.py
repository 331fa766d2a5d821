"""Real servers on free loopback ports, each with a temporary folder."""

import base64
import random
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripts.programs import java, kafka_class_path, program


def free_port():
    """Below the range for outgoing connections, so a restarted server finds it free again."""
    while True:
        port = random.SystemRandom().randrange(10_000, 22_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


class Started:
    """Starts on entering a `with`, and tidies up if that fails."""

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self


class Server(Started):
    """Can be killed and started again on the same port, with the same data."""

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="pricer-"))
        self.process = None
        self.variables = None

    def command(self):
        raise NotImplementedError

    def launch(self):
        with (self.folder / "log").open("a") as output:
            self.process = subprocess.Popen(
                self.command(),
                stdout=output,
                stderr=output,
                cwd=self.folder,
                env=self.variables,
                start_new_session=True,  # so that Ctrl-C stops the clients before their servers
            )

    def start(self):
        self.launch()
        deadline = time.monotonic() + 120
        while not self.ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{type(self).__name__} did not start:\n{self.log()[-3000:]}")
            time.sleep(0.05)

    def log(self):
        return (self.folder / "log").read_text()

    def ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)


class Redis(Server):
    def __init__(self, *options):
        super().__init__()
        self.options = list(map(str, options))
        self.url = f"redis://127.0.0.1:{self.port}"

    def command(self):
        return [
            *(program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port)),
            *("--appendonly", "yes", "--appendfsync", "always", "--save", ""),
            *self.options,
        ]


class Kafka(Server):
    def __init__(self):
        super().__init__()
        self.address = f"127.0.0.1:{self.port}"
        self.format_options = []
        self.cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        self.controller = controller = f"127.0.0.1:{free_port()}"
        self.properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "log.dirs": self.folder / "data",
            "log.index.size.max.bytes": 1 << 20,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "allow.everyone.if.no.acl.found": "true",
            "group.initial.rebalance.delay.ms": 0,
            # After a kill, the broker cannot register again until its old session has run out.
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 500,
        }

    def command(self):
        jvm = [java(), "-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        jvm += [
            "-XX:+UnlockDiagnosticVMOptions",
            "-XX:-BytecodeVerificationRemote",
        ]  # starts sooner
        jvm += ["-cp", kafka_class_path()]
        config = self.folder / "server.properties"
        if not config.exists():
            config.write_text("".join(f"{k}={v}\n" for k, v in self.properties.items()))
            format_disk = ["kafka.tools.StorageTool", "format", f"--cluster-id={self.cluster_id}"]
            command = [*jvm, *format_disk, "-c", config, *self.format_options]
            if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
                raise RuntimeError(f"Kafka's folder was not formatted:\n{done.stderr[-1500:]}")
        return [*jvm, "kafka.Kafka", config]


class KafkaCluster(Started):
    """Brokers that are also its controllers. It misses one after Kafka's default of 9 seconds."""

    def __init__(self, size=3):
        self.brokers = [Kafka() for _ in range(size)]
        self.address = ",".join(broker.address for broker in self.brokers)
        voters = ",".join(f"{n}@{broker.controller}" for n, broker in enumerate(self.brokers, 1))
        for number, broker in enumerate(self.brokers, 1):
            broker.cluster_id = self.brokers[0].cluster_id
            broker.properties |= {
                "node.id": number,
                "controller.quorum.voters": voters,
                "offsets.topic.replication.factor": size,
                "auto.create.topics.enable": "false",
                # Until they have read the ACLs, controllers hear only super users.
                "super.users": "User:broker",
                "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
                "sasl.mechanism.controller.protocol": "PLAIN",
                "listener.name.controller.sasl.enabled.mechanisms": "PLAIN",
                "listener.name.controller.plain.sasl.jaas.config": (
                    "org.apache.kafka.common.security.plain.PlainLoginModule required "
                    'username="broker" password="local" user_broker="local";'
                ),
            }
            if size > 1:
                del broker.properties["broker.session.timeout.ms"]
                del broker.properties["broker.heartbeat.interval.ms"]

    def start(self):
        """Together, since none is ready without a quorum."""
        with ThreadPoolExecutor(len(self.brokers)) as pool:
            list(pool.map(Kafka.start, self.brokers))

    def __exit__(self, *_):
        for broker in self.brokers:
            broker.__exit__()
