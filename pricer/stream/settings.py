"""Where Kafka and Redis are, and what the pricer's things are called there."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from pricer.errors import InputError, suggest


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
        names = {each.name: variable_for(each.name) for each in fields(cls) if each.init}
        return cls(**{name: variables[key] for name, key in names.items() if variables.get(key)})

    @property
    def redis_address(self) -> str:
        """Safe to print: no password."""
        url = urlsplit(self.redis)
        return url.netloc.rpartition("@")[2] or url.path

    def kafka_client(self) -> dict[str, Any]:
        """Keywords for any aiokafka client."""
        return {"bootstrap_servers": self.kafka.rstrip(",").split(","), "client_id": "pricer"}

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
