"""What `sluicegate topics` prints, and what it and `ready` make of bad input."""

import json
import os
import secrets
import subprocess
import sys

import pytest

from sluicegate._embedded.workspace import Workspace
from sluicegate_contracts._topics import WORKERS
from sluicegate_infra.layout_settings import LayoutSettings
from sluicegate_infra.settings import SetupError, from_variables
from tests.servers.process import free_ports

SOURCE = """
[sources.helpdesk]
topic = "helpdesk.tickets"
format = "cloudevents"
account = "acme"
user = "helpdesk"
roles = ["agent"]
workflows = ["answer"]
on.asked.task = { workflow = "answer", instruction = "/data/question" }
"""


def sluicegate(*arguments, python=(), **variables):
    return subprocess.run(
        [sys.executable, *python, "-m", "sluicegate", *map(str, arguments)],
        env=os.environ | {f"SLUICEGATE_{name}": value for name, value in variables.items()},
        capture_output=True,
        text=True,
    )


def test_the_ticket_names_every_topic_and_acl_of_the_json(tmp_path):
    Workspace(tmp_path).create()
    with (tmp_path / "sluicegate.toml").open("a") as settings:
        settings.write(SOURCE)
    arguments = ("topics", "--config", tmp_path, "--principal", "broker=CN=gate,O=Corp")
    variables = {"KAFKA_PREFIX": "corp.ai", "POOLS": "bank=Big Bank"}
    plan = json.loads(sluicegate(*arguments, "--json", **variables).stdout)
    ticket = sluicegate(*arguments, **variables).stdout

    assert len(plan["topics"]) == 2 * 13 + 2
    assert plan["source_topics"] == ["helpdesk.tickets"]
    acls = {(a["principal"], a["operation"], a["resource_type"], a["name"]) for a in plan["acls"]}
    assert {acl for acl in acls if "helpdesk" in acl[3]} == {
        ("User:CN=gate,O=Corp", "Read", "topic", "helpdesk.tickets"),
        ("User:CN=gate,O=Corp", "Read", "group", "corp.ai.source.helpdesk"),
    }
    assert {acl[1:] for acl in acls if acl[0] == "User:bank-parser"} == {
        ("Read", "topic", "corp.ai.pool.bank.parser.requests"),
        ("Read", "group", "corp.ai.pool.bank.parser.requests"),
        ("Write", "topic", "corp.ai.pool.bank.parser.results"),
        ("Write", "topic", "corp.ai.pool.bank.parser.dead-letters"),
    }
    lines = [line.split() for line in ticket.splitlines()]
    assert all([topic["name"]] in lines for topic in plan["topics"])
    assert all(list(acl[1:]) in lines for acl in acls)
    assert "sluicegate." not in ticket


def test_the_script_passes_a_principal_to_kafkas_tools_as_one_word():
    name = "CN=it's $(me), O=Corp"
    script = sluicegate("topics", "--commands", "--principal", f"parser={name}").stdout
    echoing = script.replace("kafka-topics.sh", ":").replace("kafka-acls.sh", r"printf '%s\n'")
    variables = {"BOOTSTRAP": "127.0.0.1:1", "ADMIN_CONFIG": "admin.properties"}
    words = subprocess.check_output(["/bin/sh", "-c", echoing], env=variables, text=True)
    assert words.splitlines().count(f"User:{name}") == 2


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--principal", "bank-parser=x"], "SERVICE is one of broker, drafter"),
        (["--principal", "parser=*"], "needs one principal's name"),
        (["--apply"], "SLUICEGATE_KAFKA_SERVERS"),
    ],
)
def test_a_wrong_option_is_named(arguments, said):
    result = sluicegate("topics", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert said in result.stderr


def test_a_pool_serves_the_accounts_that_are_given_it():
    given = {"SLUICEGATE_POOLS": "acme, bank=Big Bank,bank=a=b"}
    layout = from_variables(LayoutSettings, given).layout
    assert layout.pool_of == {"acme": "acme", "Big Bank": "bank", "a=b": "bank"}


@pytest.mark.parametrize("pools", ["Bank", "a_b", "a.b=c", "bank=", "a,", "a=x,b=x"])
def test_a_wrong_list_of_pools_is_refused(pools):
    with pytest.raises(SetupError, match="SLUICEGATE_POOLS: "):
        from_variables(LayoutSettings, {"SLUICEGATE_POOLS": pools})


def test_ready_fails_with_no_process_and_loads_no_service():
    (port,) = free_ports(1)
    result = sluicegate("ready", python=["-X", "importtime"], HEALTH_PORT=str(port))
    assert result.returncode == 1
    assert result.stdout == f"not ready: no answer on port {port} (ConnectionRefusedError)\n"
    assert [name for name in ("sluicegate_", "aio", "uvloop") if name in result.stderr] == []
    unset = sluicegate("ready")
    assert (unset.returncode, "SLUICEGATE_HEALTH_PORT" in unset.stderr) == (1, True)


def test_a_pool_cannot_run_on_the_shared_workers_keys():
    keys = {f"{worker.upper()}_KEYS": f"k1:{secrets.token_hex(32)}" for worker in WORKERS}
    shared = keys | {"KAFKA_SERVERS": f"127.0.0.1:{free_ports(1)[0]}"}
    worker = sluicegate("run", "parser", POOL="big-bank", **shared)
    assert "SLUICEGATE_POOL_BIG_BANK_PARSER_KEYS is not set" in worker.stderr
    copied = {f"POOL_BANK_{name}": ring for name, ring in keys.items()}
    broker = sluicegate("run", "broker", POOLS="bank", **shared, **copied)
    assert "_PARSER_KEYS and SLUICEGATE_POOL_BANK_PARSER_KEYS share a key" in broker.stderr
    assert (worker.returncode, broker.returncode) == (2, 2)
