"""Kafka's own Java tools send a ticket to the five real processes, and read its outcome."""

import asyncio
import json
import re
import shlex
from contextlib import asynccontextmanager
from pathlib import Path

from aiokafka import AIOKafkaProducer

from sluicegate_contracts import MessageAccepted, MessageRefused
from sluicegate_contracts._topics import EVENTS
from tests.end_to_end.cluster import MARKER, SERVICES, Cluster, prepared
from tests.servers import programs
from tests.sources.company import TOPIC, event_of, example, hashed, ticket
from tests.support.waiting import eventually

GROUP = "sluicegate.source.helpdesk"
_CLASSES = {
    "kafka-console-producer.sh": "org.apache.kafka.tools.ConsoleProducer",
    "kafka-console-consumer.sh": "org.apache.kafka.tools.consumer.ConsoleConsumer",
    "kafka-consumer-groups.sh": "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
}
_PROPERTIES = """
security.protocol=SASL_PLAINTEXT
sasl.mechanism=SCRAM-SHA-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \
username="{sasl_plain_username}" password="{sasl_plain_password}";
"""


@asynccontextmanager
async def as_in_the_manual(script, cluster, topic, *more):
    """Run the manual's command. Each of Kafka's scripts only starts one class."""
    manual = (Path(__file__).parents[2] / "docs/reference/sources-and-events.md").read_text()
    manual = manual.replace("\\\n", "")
    line = re.search(rf"^{script}([^<\n]*)", manual, re.MULTILINE)[1]
    ours = {"$SERVERS": cluster.kafka.servers, TOPIC: topic}
    line = line.replace("2030-01-31", "2020-01-31")
    process = await asyncio.create_subprocess_exec(
        *(programs.java(), "-Xmx128m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
        *("-XX:-UsePerfData", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"),
        *("-cp", programs.kafka_jars() / "*", _CLASSES[script]),
        *(ours.get(word, word) for word in shlex.split(line)),
        *more,
        cwd=cluster.folder,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        async with asyncio.timeout(120):
            yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


async def read_until(consumer, seen, state):
    while not any(event.get("state") == state for event in seen):
        seen.append(json.loads(await consumer.stdout.readline()))
    return next(event for event in seen if event.get("state") == state)


async def test_a_ticket_is_answered_once_and_its_sender_reads_so(kafka, postgres, tmp_path):
    cluster = Cluster(kafka, postgres.create_database(), tmp_path, scripted=True, forked=True)
    topic, seen = await kafka.company_topic(), []

    async def committed(count):
        async def reached():
            return await kafka.committed(GROUP, topic) == count

        await eventually(reached)

    async with prepared(cluster, step_seconds=120):
        for name, principal in (("client", "company"), ("admin", "admin")):
            properties = _PROPERTIES.format(**kafka.client(principal))
            (tmp_path / f"{name}.properties").write_text(properties)
        with (tmp_path / "sluicegate.toml").open("a") as out:
            out.write(example("Sources", "toml").replace(TOPIC, topic))
        await cluster.start(*SERVICES)
        await cluster.user("cara", "curator").upload(publish="true", audience="public")

        async with (
            as_in_the_manual("kafka-console-producer.sh", cluster, topic) as producer,
            as_in_the_manual(
                "kafka-console-consumer.sh", cluster, topic, "--group", topic
            ) as consumer,
        ):
            message = example("Sources", "json")
            await producer.communicate(f"{MARKER} is no JSON\n{message}{message}".encode())
            assert producer.returncode == 0
            held = await read_until(consumer, seen, "in_review")
            rita = cluster.user("rita", "reviewer")
            await rita.approve(await rita.action(held["action_id"], wait=0), wait=0)
            done = await read_until(consumer, seen, "done")

        (mail,) = cluster.mail.received
        assert mail.recipients == ["customer@example.com"]
        assert "within 5 business days" in mail.text
        assert done["action_id"] in mail.message["Message-ID"]
        assert (done["tool"], done["message"]["id_sha256"]) == ("send_reply", hashed("e-1001"))
        await committed(3)

        await cluster.stop("broker")
        async with as_in_the_manual("kafka-consumer-groups.sh", cluster, topic) as rewinding:
            await rewinding.communicate()
        await committed(0)
        async with AIOKafkaProducer(**kafka.client("company")) as sender:
            await sender.send_and_wait(topic, None, b"a-tombstone")
            event = ticket("e-1002", id=43, body=f"How long does a refund take? {MARKER}")
            headers = [(f"ce_{key}", event[key].encode()) for key in event.keys() - {"data"}]
            await sender.send_and_wait(topic, json.dumps(event["data"]).encode(), headers=headers)
        await cluster.start("broker")
        await committed(5)

        async def all_is_told():
            events = [event_of(each) for each in await kafka.read_all(EVENTS.name)]
            accepted = {e.message.id_sha256 for e in events if isinstance(e, MessageAccepted)}
            codes = {e.code for e in events if isinstance(e, MessageRefused)}
            return (accepted, codes) == ({*map(hashed, ids)}, {"invalid_json", "empty"})

        ids = ("e-1001", "e-1002")
        await eventually(all_is_told)
        tasks = await cluster.sql("SELECT id, record FROM tasks ORDER BY id")
        assert [row["record"] for row in tasks] == ["ticket/42", "ticket/43"]
        assert (tasks[0]["id"], len(cluster.mail.received)) == (done["task_id"], 1)
        await cluster.stop(*SERVICES)
        assert MARKER not in cluster.logs + repr(cluster.traces.spans)
