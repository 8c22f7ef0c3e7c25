"""`sluicegate topics`"""

import itertools
import logging
import shlex
from dataclasses import dataclass
from pathlib import Path

from sluicegate_contracts._topics import Inlet, Layout
from sluicegate_infra import topic_plan
from sluicegate_infra.layout_settings import LayoutSettings
from sluicegate_infra.settings import from_environment
from sluicegate_infra.topic_plan import PlannedTopic, Right

from ..._failure import Exit, Failure
from ..._terminal.output import Terminal, note, print_json

_SCRIPT_HEAD = """\
#!/bin/sh
# BOOTSTRAP is HOST:PORT. ADMIN_CONFIG is a properties file with an admin's login.
set -eu"""
_CONNECTION = '--bootstrap-server "$BOOTSTRAP" --command-config "$ADMIN_CONFIG"'


@dataclass(frozen=True)
class Plan:
    layout: Layout
    topics: list[PlannedTopic]
    rights: list[Right]
    # By member.
    principals: dict[str, str]
    source_topics: list[str]
    partitions: int
    replicas: int | None


def _inlets(folder: Path) -> list[Inlet]:
    from sluicegate_broker.config.folder import Files

    files = Files(folder)
    if files.faults:
        raise Failure(f"{files.faults[0]}", Exit.SETUP)
    return [source.inlet(name) for name, source in files.main.sources.items()]


def _principals(rights: list[Right], given: list[str]) -> dict[str, str]:
    principals = {right.member: f"User:{right.member}" for right in rights}
    for item in given:
        service, _, name = item.partition("=")
        if service not in principals:
            raise Failure(f"--principal: SERVICE is one of {', '.join(principals)}.", Exit.SETUP)
        name = name.removeprefix("User:")
        if name in ("", "*") or name != name.strip() or not name.isprintable():
            raise Failure(f"--principal {service}=NAME needs one principal's name.", Exit.SETUP)
        principals[service] = f"User:{name}"
    for one, other in itertools.combinations(principals, 2):
        if principals[one] == principals[other]:
            note(f"{one} and {other} share a principal, so each can read the other's topics.")
    return principals


def plan(config: Path | None, principals: list[str], partitions: int, replicas: int | None) -> Plan:
    layout = from_environment(LayoutSettings).layout
    inlets = _inlets(config) if config else []
    rights = topic_plan.rights(layout, inlets)
    sources = sorted({inlet.name for inlet in inlets})
    named = _principals(rights, principals)
    return Plan(layout, topic_plan.topics(layout), rights, named, sources, partitions, replicas)


def _acl(plan: Plan, right: Right) -> dict[str, str]:
    return {
        "service": right.member,
        "principal": plan.principals[right.member],
        "operation": right.operation.title(),
        "resource_type": right.kind,
        "name": right.name,
    }


def _show_topics(plan: Plan, out: Terminal) -> None:
    replicas = plan.replicas or "the cluster's default"
    out.line("Topics", "bold")
    out.line(f"Partitions of each: {plan.partitions}. Replication factor: {replicas}.")
    for configs, same in itertools.groupby(plan.topics, lambda topic: topic.configs):
        topics = list(same)
        hours = topics[0].retention_hours
        content = ", since they hold documents' text" if topics[0].holds_content else ""
        out.blank()
        out.line(f"Kept {'for ever' if hours is None else f'for {hours} hours'}{content}:")
        out.line(" ".join(f"{name}={value}" for name, value in configs.items()), "dim")
        for topic in topics:
            out.line(f"  {topic.name}")
    if plan.source_topics:
        out.blank()
        out.line("Yours, which must exist already:")
        for name in plan.source_topics:
            out.line(f"  {name}")


def show(plan: Plan, as_json: bool) -> None:
    if as_json:
        shape = {"partitions": plan.partitions, "replicas": plan.replicas}
        topics = [{"name": each.name, **shape, "configs": each.configs} for each in plan.topics]
        acls = [_acl(plan, right) for right in plan.rights]
        print_json({"topics": topics, "source_topics": plan.source_topics, "acls": acls})
        return
    out = Terminal()
    _show_topics(plan, out)
    out.blank()
    out.line("ACLs", "bold")
    out.line("Each is Allow, on a literal name, from any host. None is on the cluster.")
    for service, rights in itertools.groupby(plan.rights, lambda right: right.member):
        out.blank()
        out.line(f"{plan.principals[service]} ({service})")
        for right in rights:
            out.line(f"  {right.operation.title():5}  {right.kind}  {right.name}")
    out.blank()
    feeds = " or ".join(feed.name for feed in plan.layout.feeds)
    out.line(f"Your own readers of {feeds} need Read on it, and on their group.")


def print_commands(plan: Plan) -> None:
    print(_SCRIPT_HEAD)
    for topic in plan.topics:
        words = ["--create", "--if-not-exists", "--topic", topic.name]
        words += ["--partitions", str(plan.partitions)]
        words += ["--replication-factor", str(plan.replicas)] if plan.replicas else []
        for name, value in topic.configs.items():
            words += ["--config", f"{name}={value}"]
        print("kafka-topics.sh", _CONNECTION, shlex.join(words))
    for (service, operation), rights in itertools.groupby(
        sorted(plan.rights, key=lambda right: (right.member, right.operation)),
        lambda right: (right.member, right.operation),
    ):
        words = ["--add", "--allow-principal", plan.principals[service]]
        words += ["--operation", operation.title()]
        for right in rights:
            words += [f"--{right.kind}", right.name]
        print("kafka-acls.sh", _CONNECTION, shlex.join(words))


def apply(plan: Plan, as_json: bool) -> None:
    from sluicegate_infra import provisioning
    from sluicegate_infra.kafka_settings import KafkaSettings

    from ..._process import run

    settings = from_environment(KafkaSettings)
    work = provisioning.apply(
        settings, plan.topics, plan.rights, plan.principals, plan.partitions, plan.replicas
    )
    applied = run(logging.CRITICAL, work)
    for topic, name, value, planned in applied.differences:
        note(f"{topic} has {name}={value}, not {planned}. It was left as it is.")
    if as_json:
        acls = [_acl(plan, right) for right in applied.new_rights]
        print_json({"created_topics": applied.new_topics, "created_acls": acls})
    else:
        Terminal().line(
            f"All {len(plan.topics)} topics and {len(plan.rights)} ACLs are in place. "
            f"New: {len(applied.new_topics)} topics, {len(applied.new_rights)} ACLs."
        )
