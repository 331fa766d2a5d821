"""What an operator, or an odd producer, does to Kafka."""

import json
from contextlib import contextmanager

from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka import admin as api

from pricer.stream import kafka
from tests.live import eventually


class Admin:
    def __init__(self, address):
        self.client = api.AdminClient({"bootstrap.servers": address, "log_level": 0})

    def topics(self):
        return self.client.list_topics(timeout=60).topics

    def settings(self, topic):
        resource = api.ConfigResource("topic", topic)
        [found] = _done(self.client.describe_configs([resource]))
        return {name: entry.value for name, entry in found.items()}

    def create(self, topic, partitions, replicas=1, **settings):
        config = {name.replace("_", "."): value for name, value in settings.items()}
        _done(self.client.create_topics([api.NewTopic(topic, partitions, replicas, config=config)]))
        eventually(lambda: topic in self.topics())

    def delete(self, topic):
        _done(self.client.delete_topics([topic]))
        eventually(lambda: topic not in self.topics())

    def make_again(self, topic):
        partitions = self.topics()[topic].partitions
        self.delete(topic)
        try:
            self.create(topic, len(partitions), len(partitions[0].replicas))
        except KafkaException as error:  # a worker that restarted may have been quicker
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise

    @contextmanager
    def denying(self, operation, kind, name):
        """Everything else on it stays allowed."""
        place = api.ResourceType[kind], name, api.ResourcePatternType.LITERAL, "User:*", "*"
        rules = [
            (*place, api.AclOperation.ALL, api.AclPermissionType.ALLOW),
            (*place, api.AclOperation[operation], api.AclPermissionType.DENY),
        ]
        for rule in rules:
            _done(self.client.create_acls([api.AclBinding(*rule)]))
        eventually(lambda: self.client.describe_acls(api.AclBindingFilter(*rules[1])).result(60))
        try:
            yield
        finally:
            _done(self.client.delete_acls([api.AclBindingFilter(*rules[1])]))


class _NotUtf8(str):
    def encode(self, *_):
        return b"\xff\xfe"


async def send_with_a_bad_header(settings, topic, events, codec):
    """In one batch, on every second record. Codecs are numbered 0 to 4."""
    async with kafka.producer(settings) as producer:
        batch = producer.create_batch()
        batch._builder = _DefaultRecordBatchBuilderPy(2, codec, 0, -1, -1, 0, 1 << 20)
        for number, event in enumerate(events):
            headers = [(_NotUtf8("??"), b"\xff"), ("fine", None)] * (number % 2)
            batch.append(
                key=None, value=json.dumps(event).encode(), timestamp=None, headers=headers
            )
        await (await producer.send_batch(batch, topic, partition=0))


def _done(futures):
    return [future.result(60) for future in futures.values()]
