"""TLS, passwords, Redis Cluster and awkward names."""

import json

import pytest
import redis
import trustme
from cryptography.hazmat.primitives import serialization

from scripts.servers import Kafka, Redis, free_port
from tests.live import eventually, samples

PASSWORD = "correct-horse"
TRAFFIC = "traffic --buyers 200 --rate 2000".split()


def priced(live):
    before = sum(product["offers"] for product in live.status()["products"])
    live.json(*TRAFFIC)
    return eventually(lambda: sum(p["offers"] for p in live.status()["products"]) == before + 200)


@pytest.fixture
def certificates(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "tls.pem"
    )
    return tmp_path / "ca.pem", tmp_path / "tls.pem"


def secure_broker(pem):
    """Java reads only PKCS #8 keys."""
    key = serialization.load_pem_private_key(pem.read_bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    text = pem.read_bytes()
    (keystore := pem.with_name("keystore.pem")).write_bytes(
        key + text[text.index(b"-----BEGIN CERT") :]
    )
    broker, address = Kafka(), f"127.0.0.1:{free_port()}"
    module, listener = "org.apache.kafka.common.security", "listener.name.sasl_ssl"
    scram = f"{module}.scram.ScramLoginModule required;"
    broker.properties |= {
        "listeners": f"{broker.properties['listeners']},SASL_SSL://{address}",
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL"
        ),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": keystore,
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        f"{listener}.plain.sasl.jaas.config": (
            f'{module}.plain.PlainLoginModule required user_shop="{PASSWORD}";'
        ),
        f"{listener}.scram-sha-256.sasl.jaas.config": scram,
        f"{listener}.scram-sha-512.sasl.jaas.config": scram,
    }
    for bits in (256, 512):
        broker.format_options += [
            "--add-scram",
            f"SCRAM-SHA-{bits}=[name=shop,password={PASSWORD}]",
        ]
    return broker, address


def test_sasl_and_passwords_over_tls(live, certificates):
    ca, pem = certificates
    broker, address = secure_broker(pem)
    port = free_port()
    tls = ["--tls-port", port, "--tls-cert-file", pem, "--tls-key-file", pem]
    live.enter_context(broker)
    live.enter_context(Redis(*tls, "--tls-auth-clients", "no", "--requirepass", PASSWORD))
    (secret := live.folder / "secret").write_text(f"{PASSWORD}\n")
    live.variables |= {
        "PRICER_KAFKA": address,
        "PRICER_KAFKA_CA_FILE": str(ca),
        "PRICER_KAFKA_USERNAME": "shop",
        "PRICER_KAFKA_PASSWORD": PASSWORD,
        "PRICER_REDIS": f"rediss://127.0.0.1:{port}",
        "PRICER_REDIS_CA_FILE": str(ca),
        "PRICER_REDIS_PASSWORD_FILE": str(secret),
    }
    worker = live.worker()
    for mechanism in ("PLAIN", "SCRAM-SHA-256"):
        live.variables["PRICER_KAFKA_MECHANISM"] = mechanism
        assert priced(live)

    secret.write_text("wrong-horse")
    refusals = [
        live.run("status"),
        live.run("dead-letters", "--kafka-password-file", secret),
        live.run("dead-letters", "--kafka-ca-file", trusting_another(live.folder)),
    ]
    for done in refusals:
        assert (done.returncode, "Cannot reach" in done.stderr) == (1, True), done.stderr
    assert "horse" not in worker.log() + "".join(done.stderr for done in refusals)


def trusting_another(folder):
    trustme.CA().cert_pem.write_to_path(folder / "other.pem")
    return folder / "other.pem"


def test_redis_cluster_and_awkward_product_names(live):
    buses = [free_port() for _ in range(3)]
    nodes = [
        live.enter_context(Redis("--cluster-enabled", "yes", "--cluster-port", bus))
        for bus in buses
    ]
    clients = [redis.Redis(port=node.port) for node in nodes]
    for client, slots in zip(clients, [(0, 5460), (5461, 10922), (10923, 16383)], strict=True):
        client.execute_command("CLUSTER ADDSLOTSRANGE", *slots)
        client.execute_command("CLUSTER MEET", "127.0.0.1", nodes[0].port, buses[0])
    eventually(
        lambda: all(c.execute_command("CLUSTER INFO")["cluster_state"] == "ok" for c in clients)
    )
    live.variables["PRICER_REDIS"] = nodes[0].url

    names = ["{0}", 'say "hi"\n\\', "чай 茶", "[bold]x", "a:b}{"]
    live.catalog.write_text(
        "".join(f"[products.{json.dumps(n)}]\nprices = [5, 9]\n" for n in names)
    )
    worker = live.worker()
    assert priced(live)
    assert all(client.dbsize() for client in clients)
    assert "[bold]x" in live.run("status").stdout
    page = worker.get("/metrics")
    for product in live.status()["products"]:
        assert samples(page, "pricer_offers", product=product["product"]) == [product["offers"]]

    nodes[1].kill()
    nodes[1].start()
    eventually(lambda: live.run("status").returncode == 0)
    assert priced(live)
    worker.terminate()
    before = live.status()["products"]
    assert live.run("export", live.folder / "state").returncode == 0
    done = live.run("import", live.folder / "state", "--replace")
    assert done.returncode == 0, done.stderr
    assert live.status()["products"] == before
