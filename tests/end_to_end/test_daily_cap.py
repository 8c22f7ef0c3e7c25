"""The daily cap, a source and a cancellation, with two broker processes on PostgreSQL and Kafka."""

import json

import pytest
from aiokafka import AIOKafkaProducer

from tests.servers.process import free_ports
from tests.sources.company import CLAIMS
from tests.sources.test_waiting import NEW_PAYEE, TOPIC, claim
from tests.support.api import Api
from tests.support.claims import pay, reaches
from tests.support.operators import name_operators
from tests.support.waiting import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_at_the_cap_no_payout_goes_to_a_former_payee(cluster, ann):
    async def send(*messages):
        async with AIOKafkaProducer(**cluster.kafka.client("company")) as producer:
            for each in messages:
                await producer.send_and_wait(topic, json.dumps(each).encode(), b"one key")

    async def reload(settings):
        main.write_text(f"{plain}\n{source}\n{settings}")
        asked = await olga.ok("POST", "/v1/configuration/reload", json={})

        async def both_have_it():
            listed = (await olga.ok("GET", "/v1/configuration/replicas"))["items"]
            return [each["revision"] for each in listed] == [asked["revision"]] * 2

        await eventually(both_have_it)

    async def tasks(count):
        async def listed():
            items = (await olga.ok("GET", "/v1/tasks"))["items"]
            return len(items) == count and items

        return await eventually(listed)

    topic, main = await cluster.kafka.company_topic(), cluster.folder / "sluicegate.toml"
    name_operators(cluster.folder, "acme")
    plain, source = main.read_text(), CLAIMS.format(account="acme").replace(TOPIC, topic)
    (port,) = free_ports(1)
    await cluster.start("broker", SLUICEGATE_PORT=str(port))
    olga = Api(f"http://127.0.0.1:{port}", cluster.identity.token("olga", "admin", "agent"))
    await reload("")
    cluster.model.on_draft = lambda _: {"text": "Paid.", "proposals": [pay()]}
    await olga.ok("PUT", "/v1/pauses/account")
    await send(claim("c-1", 7))
    first = await olga.task((await tasks(1))[0]["id"])
    (payout,), calls = first["actions"], len(cluster.model.requests)
    assert first["usage"]["input_tokens"] > 0

    await reload("[usage]\ndaily_cap.tokens = 1\n[limits]\nopen_tasks = 1")
    changed = claim("c-4", 7, changed="2030-02-01T09:30:00Z", payee=NEW_PAYEE)
    await send(claim("c-2", 8))
    waiting = (await tasks(2))[0]
    assert waiting["error"]["code"] == "daily_cap_reached"
    await send(claim("c-3", 9), changed)
    await eventually(lambda: "cause=too_many_open_tasks" in cluster.logs)
    await olga.ok("DELETE", "/v1/pauses/account")
    await reaches(ann, payout, "authorized", "awaits_source")
    await olga.ok("POST", f"/v1/tasks/{waiting['id']}/cancel", json={})
    await tasks(3)
    assert (len(cluster.model.requests), cluster.bank.requests) == (calls, [])

    await reload("")
    await reaches(ann, payout, "superseded", "record_changed")
    ended = [await olga.task(each["id"]) for each in await tasks(4)]
    assert [each["state"] for each in ended] == ["completed", "completed", "failed", "completed"]
    await reaches(ann, ended[0]["actions"][0], "done")
    await reaches(ann, ended[1]["actions"][0], "done")
    assert sorted(NEW_PAYEE in each.body.decode() for each in cluster.bank.requests) == [
        False,
        True,
    ]
    totals = (await olga.ok("GET", "/v1/usage"))["today"]
    assert totals["input_tokens"] == sum(each["usage"]["input_tokens"] for each in ended)
