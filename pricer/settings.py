"""Where Kafka and Redis are, and what the pricer's things are called there."""

import os
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from pricer.errors import InputError, suggest

_MECHANISMS = ("SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN")


class Topics(NamedTuple):
    arrivals: str
    quotes: str
    outcomes: str
    prices: str
    dead_letters: str
    inbox: str

    @property
    def inputs(self) -> tuple[str, str, str]:
        return self.arrivals, self.outcomes, self.inbox


def variable_for(setting: str) -> str:
    return f"PRICER_{setting.upper()}"


@dataclass
class Settings:
    kafka: str = "127.0.0.1:9092"
    redis: str = field(default="redis://127.0.0.1:6379", repr=False)
    namespace: str = "pricer"  # names the topics, the consumer group and the Redis keys
    topic_names: str = ""  # "arrivals=shop.views,outcomes=shop.orders"
    kafka_tls: str = "auto"  # on with a username, a CA file or a certificate
    kafka_ca_file: str = ""
    kafka_cert_file: str = ""  # the client's certificate and key, in one PEM file
    kafka_username: str = ""
    kafka_mechanism: str = "SCRAM-SHA-512"
    kafka_password: str = field(default="", repr=False)
    kafka_password_file: str = ""
    redis_ca_file: str = ""
    redis_password: str = field(default="", repr=False)
    redis_password_file: str = ""
    topics: Topics = field(init=False)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.-]{1,100}", self.namespace, re.ASCII):
            raise InputError("--namespace: use letters, digits, dots, dashes and underscores.")
        if not re.fullmatch(r"([\w.:\[\]-]+:\d{1,5},?)+", self.kafka):
            raise InputError("--kafka: write host:port, with commas between several.")
        try:
            url = urlsplit(self.redis)
            _ = url.port
        except ValueError:
            url = urlsplit("")
        if url.scheme not in ("redis", "rediss", "unix"):
            raise InputError("--redis: write a URL like redis://host:6379 or rediss://host:6380.")
        self.topics = self._name_topics()

    @classmethod
    def from_variables(cls, variables: Mapping[str, str] = os.environ) -> "Settings":
        """Read PRICER_KAFKA, PRICER_REDIS and the like, as the commands do."""
        names = {name: variable_for(name) for name in cls.names()}
        return cls(**{name: variables[key] for name, key in names.items() if variables.get(key)})

    @classmethod
    def names(cls) -> list[str]:
        return [each.name for each in fields(cls) if each.init]

    @property
    def redis_address(self) -> str:
        """Safe to print: no password."""
        url = urlsplit(self.redis)
        return url.netloc.rpartition("@")[2] or url.path

    def kafka_client(self) -> dict[str, Any]:
        """Keywords for any aiokafka client."""
        protocol = "SSL" if self._kafka_tls_context else "PLAINTEXT"
        options = {
            "bootstrap_servers": self.kafka.rstrip(",").split(","),
            "client_id": "pricer",
            "security_protocol": f"SASL_{protocol}" if self.kafka_username else protocol,
            "ssl_context": self._kafka_tls_context,
        }
        if not self.kafka_username:
            return options
        if self.kafka_mechanism.upper() not in _MECHANISMS:
            raise InputError(f"--kafka-mechanism: use one of {', '.join(_MECHANISMS)}.")
        if not (password := secret(self.kafka_password, self.kafka_password_file)):
            raise InputError(
                "Set PRICER_KAFKA_PASSWORD or --kafka-password-file for that username."
            )
        return options | {
            "sasl_mechanism": self.kafka_mechanism.upper(),
            "sasl_plain_username": self.kafka_username,
            "sasl_plain_password": password,
        }

    def redis_client(self) -> dict[str, Any]:
        """Keywords for a Redis client, beside its URL."""
        if self.redis_ca_file and not self.redis.startswith("rediss:"):
            raise InputError("--redis-ca-file needs a URL that starts with rediss://.")
        password = secret(self.redis_password, self.redis_password_file)
        options = {"password": password, "ssl_ca_certs": self.redis_ca_file}
        return {name: value for name, value in options.items() if value}

    @cached_property
    def _kafka_tls_context(self) -> ssl.SSLContext | None:
        if self.kafka_tls not in ("auto", "on", "off"):
            raise InputError("--kafka-tls: use auto, on or off.")
        implied = self.kafka_username or self.kafka_ca_file or self.kafka_cert_file
        if self.kafka_tls == "off" or (self.kafka_tls == "auto" and not implied):
            return None
        try:
            context = ssl.create_default_context(cafile=self.kafka_ca_file or None)
            if self.kafka_cert_file:
                context.load_cert_chain(self.kafka_cert_file)
        except OSError as error:
            raise InputError(
                f"Cannot load --kafka-ca-file or --kafka-cert-file: {error}."
            ) from None
        return context

    def _name_topics(self) -> Topics:
        roles = [role.replace("_", "-") for role in Topics._fields]
        names = {role: f"{self.namespace}.{role}" for role in roles}
        for renamed in filter(None, self.topic_names.split(",")):
            role, _, name = renamed.strip().partition("=")
            if role not in names:
                raise InputError(
                    f"--topic-names: there is no topic {role!r}. {suggest(role, roles)}"
                )
            if not re.fullmatch(r"[\w.-]{1,249}", name, re.ASCII):
                raise InputError(f"--topic-names: {name!r} is not a topic name. Write {role}=NAME.")
            names[role] = name
        if len(set(names.values())) < len(names):
            raise InputError("--topic-names: each topic needs a name of its own.")
        return Topics(*names.values())


def secret(value: str, file: str) -> str:
    try:
        return Path(file).read_text().rstrip("\r\n") if file else value
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}.") from None
