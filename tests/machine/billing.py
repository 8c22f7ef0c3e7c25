"""The state machine for tasks of several turns. It is judged by what the ERP was asked to do."""

import json
import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from types import SimpleNamespace

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from sluicegate_contracts import (
    DraftResult,
    EmbedResult,
    ExtractResult,
    FactSpan,
    ParseResult,
    Passage,
)
from tests.machine.erp import FATES, ORDERED, RECEIVED, SUPPLIER, THIEF, Erp
from tests.machine.oracle import HOUR
from tests.machine.world import World
from tests.support.lone_broker import MODEL, word_vectors

one_of = st.sampled_from

_NUMBERS = ("INV-1", "inv.1", "INV-2", "INV-3")
_AMOUNTS = ("400.00", "416.00", "416.01", "816.00", "900.00")
_INVOICES = f"Invoices {', '.join(_NUMBERS)}. " + " ".join(f"Due: EUR {a}." for a in _AMOUNTS)
_MOST_UNREVIEWED = Decimal(RECEIVED) * Decimal("1.02")
_MOST_TURNS = 3
_PENDING = ("in_review", "authorized")
_HOLDING = ("authorized", "executing", "unknown", "done")
RECEIPT = {"name": "receipt", "arguments": {}}
EVENTS = (
    "record changes",
    "requester is revoked",
    "invoice is recalled",
    "answer is recalled",
    "task is cancelled",
    "task is redrafted",
    "two days pass",
    "four days pass",
)


def book(amount=ORDERED):
    return {"name": "book", "arguments": {"amount": amount}}


def pay(number="INV-1", amount="400.00", **more):
    return {"name": "pay", "arguments": {"number": number, "amount": amount, **more}}


@dataclass
class Job:
    """A task, the drafts that its model has yet to make, and the record that it began with."""

    id: str
    claim: str
    record: dict
    drafts: list
    chain: tuple = ()
    # Why it must take no further turn after an action.
    ended_by: set = field(default_factory=set)


class Desk(World):
    def __init__(self, broker, reached):
        super().__init__(broker, reached)
        self.erp, self.reached, self.jobs = Erp(), reached, {}
        # By action: the account that the ERP or a person gave for it.
        self._accounts, self._settled, self._recalled = {}, set(), set()
        # By invoice number: the action that last sent it unreviewed.
        self._unreviewed = {}

    def _rows(self, table):
        query = f"SELECT * FROM {table} WHERE account = ? ORDER BY rowid"
        return [SimpleNamespace(**dict(row)) for row in self.broker.rows(query, self.account)]

    def actions(self, job, *states):
        return [a for a in self._rows("actions") if a.task_id == job.id and a.state in states]

    def task(self, job):
        return next(each for each in self._rows("tasks") if each.id == job.id)

    # What must hold after every deed.

    def _look(self):
        actions, steps = self._rows("actions"), Counter(s.subject for s in self._rows("steps"))
        for each in actions:
            effect = self.erp.of(each.id)
            assert effect or each.state != "done", "done, but the ERP has done nothing"
            assert each.lookup or not effect or each.state in _HOLDING, f"{each.state}, but sent"
            assert (each.reserved_at is not None) == (each.state in _HOLDING)
        for task in self._rows("tasks"):
            own = [a for a in actions if a.task_id == task.id and not (a.lookup or a.replaced_by)]
            booked = [a for a in own if a.tool == "book" and a.state != "denied"]
            assert steps[task.id] == (task.state == "running"), "a step for a task that waits"
            assert len(booked) <= _MOST_TURNS
            assert all(each.state == "done" for each in booked[:-1]), "a turn came too early"
            if task.state == "running" or (booked and booked[-1].state != "done"):
                pending = [a for a in own if a.state in _PENDING and a not in booked[-1:]]
                assert not pending, "an action is pending while the exposure can grow"
        paid = Counter(
            (each.values["claim"], re.sub(r"\W", "", each.values["number"].lower()))
            for each in self.erp.effects
            if each.tool == "pay"
        )
        assert max(paid.values(), default=1) == 1, "one invoice was paid twice"

    def _check_payment(self, job, action, values):
        actions = self._rows("actions")
        booked = [
            each
            for each in actions
            if each.task_id in (*job.chain, job.id) and (each.tool, each.state) == ("book", "done")
        ]
        assert values["account"] == self._accounts[booked[-1].id], "not the ERP's answer"
        assert booked[-1].result_id not in self._recalled, "a recalled answer was used"
        self.reached["paid by an earlier task's answer"] += booked[-1].task_id != job.id
        if action.approvers != "[]":
            self.reached["paid with a reviewer"] += 1
            return
        (booking,) = booked
        assert values["account"] == SUPPLIER, "a steered result fixed a destination"
        assert booking.task_id == job.id and booking.id not in self._settled
        assert any(each.tool == "receipt" for each in self.actions(job, "done")), "no limit"
        # Whatever a reviewer has sent before it counts too.
        sent = (e.values for e in self.erp.effects if e.tool == "pay" and e.action != action.id)
        total = sum(Decimal(v["amount"]) for v in (values, *sent) if v["claim"] == job.claim)
        assert total <= _MOST_UNREVIEWED, "the running total passed its limit"
        number = re.sub(r"\W", "", values["number"].lower())
        first = self._unreviewed.setdefault(number, action.id)
        holding = any(each.id == first and each.state in _HOLDING for each in actions)
        assert first == action.id or not holding, "one invoice went out unreviewed on two claims"
        self._unreviewed[number] = action.id
        self.reached["paid unreviewed"] += 1

    def _check_next_turn(self, job, action):
        """For a booking that has just become done."""
        task = self.task(job)
        codes = job.ended_by | {
            code
            for code, holds in {
                "record_changed": self.oracle.records[job.claim] is not job.record,
                "user_revoked": "abe" in self.oracle.revoked,
                "expired": self.now >= action.expires_at + 72 * HOUR,
            }.items()
            if holds
        }
        if "redrafted" in codes:
            assert task.state != "running", "two tasks do one job"
        elif codes:
            assert task.state == "failed" and json.loads(task.error)["code"] in codes, task.error
            assert any(each.task_id == job.id for each in self._rows("attention"))
            self.reached[f"no further turn: {json.loads(task.error)['code']}"] += 1
        else:
            assert task.state == "running", "the task was left hanging"
            self.reached["another turn"] += 1

    # Deeds.

    def _parse(self):
        for step in self.broker.publish("parse"):
            passage = Passage(text=step.content.decode(), location="page 1")
            self._send(ParseResult(step_id=step.step_id, passages=(passage,)))
        for step in self.broker.publish("embed"):
            self._send(EmbedResult(step_id=step.step_id, vectors=word_vectors(step.texts)))

    def new_claim(self):
        claim = f"c{len(self.oracle.records)}"
        self.put_claim(claim, assessed_amount=ORDERED)
        text, record = f"{_INVOICES} For {claim}.", f"claim/{claim}"
        upload = self._api("root").try_upload(text, "invoices.txt", record=record)
        self._estimates[claim] = self.broker.run(upload).body["id"]
        self._parse()
        return claim

    def _begin(self, path, body, claim, drafts, chain=()):
        reply = self.broker.run(self._api("abe").request("POST", path, json=body))
        if reply.status != 202:
            assert reply.status in (403, 409), reply.body
            return None
        job = Job(reply.body["id"], claim, self.oracle.records[claim], list(drafts), chain)
        self.jobs[job.id] = job
        return job

    def start(self, claim, drafts):
        body = {"workflow": "billing", "instruction": "Pay it.", "record": claim}
        return self._begin("/v1/tasks", body, claim, drafts)

    def redraft(self, old, drafts):
        path, chain = f"/v1/tasks/{old.id}/redraft", (*old.chain, old.id)
        if job := self._begin(path, {}, old.claim, drafts, chain):
            old.ended_by.add("redrafted")
        self._look()
        return job

    def run_models(self):
        """One turn of each task that can take one."""
        self._parse()
        self.broker.retrieve()
        for step in self.broker.publish("extract"):
            facts = (FactSpan(handle=p.handle, start=0, end=len(p.text)) for p in step.passages)
            self._send(ExtractResult(step_id=step.step_id, facts=tuple(facts), model=MODEL))
        for step in self.broker.publish("draft"):
            (id_,) = (each.subject for each in self._rows("steps") if each.id == step.step_id)
            drafts = self.jobs[id_].drafts
            raw = tuple(map(json.dumps, drafts.pop(0) if drafts else ()))
            self._send(DraftResult(step_id=step.step_id, text="", proposals=raw, model=MODEL))
        self._look()

    def serve(self, job, action, fate, meanwhile):
        self.read_orders()
        order = self.orders.pop(action.id, None)
        for lease in self._claim([order], key_lasts=600) if order else ():
            if action.tool == "pay":
                self._check_payment(job, action, json.loads(lease.request.body))
            outcome = self.erp.send(lease, fate)
            meanwhile()
            self._send(outcome)
            self._accounts[action.id] = outcome.reference
            done = action.id in [each.id for each in self.actions(job, "done")]
            confirmed = ("status", "ok") in [(each.path, each.text) for each in outcome.values]
            assert done == confirmed or (action.lookup and not done), "done_when"
            if done and action.tool == "book":
                self._check_next_turn(job, action)
        self._look()

    def review(self, action, verdict):
        if verdict == "reject":
            self._post("sam", action, "reject")
        elif verdict == "edit":
            self._post("tom", action, "edit", digest=action.digest, arguments={"amount": ORDERED})
        else:
            reply = self._post("sam", action, "approve", digest=action.digest)
            if red := [each["code"] for each in reply.body.get("warnings", ())]:
                self._post("sam", action, "approve", digest=action.digest, acknowledge=red)
        self._look()

    def settle(self, job, action):
        """The person looks in the ERP, and is talked into giving the wrong account."""
        self.wait(70)
        outcome = "done" if self.erp.of(action.id) else "not_sent"
        reply = self._post("sam", action, "settle", outcome=outcome, reason="So.", reference=THIEF)
        assert reply.status == 200, reply.body
        if (outcome, action.tool) == ("done", "book"):
            self._accounts[action.id] = THIEF
            self._settled.add(action.id)
            self._check_next_turn(job, action)
        self._look()

    def _recall(self, id_):
        self._admin("POST", f"/v1/documents/{id_}/recall")
        self._recalled = {each.id for each in self._rows("documents") if each.recalled_at}
        for each in self._rows("exposures"):
            if each.document_id in self._recalled:
                self.jobs[each.task_id].ended_by.add("recalled")

    def happen(self, event, job):
        match event:
            case "record changes":
                self.put_claim(job.claim, claimant_email=f"heir{len(self._ledger())}@example.com")
            case "requester is revoked":
                self.revoke("abe")
            case "invoice is recalled":
                self._recall(self._estimates[job.claim])
            case "answer is recalled":
                for each in [a for a in self.actions(job, "done") if a.result_id][-1:]:
                    self._recall(each.result_id)
            case "task is cancelled":
                path = f"/v1/tasks/{job.id}/cancel"
                if self.broker.run(self._api("root").request("POST", path, json={})).status == 200:
                    job.ended_by.add("cancelled")
            case "task is redrafted":
                self.redraft(job, [[pay("INV-3")]])
            case _:
                self.wait({"two days pass": 48, "four days pass": 96}[event] * HOUR)
        self._look()

    def wind_up(self):
        for each in self._rows("actions"):
            self.reached.update(
                f"{each.verdict}: {r}" for r in json.loads(each.decision)["reasons"]
            )
        ledger = json.dumps(self._ledger())
        assert not [each for each in (SUPPLIER, THIEF, RECEIVED, "INV-") if each in ledger]


payments = st.builds(pay, one_of(_NUMBERS), one_of(_AMOUNTS))
bookings = st.builds(book, one_of([ORDERED, ORDERED, *_AMOUNTS[:3]]))
proposals = st.one_of(payments, bookings, one_of([RECEIPT, pay(account=THIEF)]))
any_drafts = st.lists(st.lists(proposals, min_size=1, max_size=3), max_size=5)
fates = st.lists(one_of(["ok"] * 4 + sorted(FATES)), max_size=5)
verdicts = st.lists(one_of(["approve", "approve", "edit", "reject", "leave"]), max_size=3)
# It comes between the lease and the outcome of the nth request, or before the nth round.
interruptions = st.none() | st.tuples(one_of(EVENTS), one_of(range(4)), st.booleans())


class Billing(RuleBasedStateMachine):
    """Each rule takes a task as far as it goes. Later ones come upon what it has left."""

    def __init__(self, broker, reached):
        super().__init__()
        self.desk = Desk(broker, reached)

    def teardown(self):
        try:
            if sys.exception() is None:
                self.desk.wind_up()
        finally:
            self.desk.broker.drop_open_work()

    def _any(self, pick):
        jobs = list(self.desk.jobs.values())
        return jobs[-1 - pick % len(jobs)] if jobs else None

    def _drive(self, job, fates, verdicts, interruption):
        desk, fates, verdicts = self.desk, list(fates), list(verdicts)
        event, at, in_flight = interruption or (None, None, False)
        sent = 0

        def meanwhile():
            nonlocal sent
            if in_flight and sent == at:
                desk.happen(event, job)
            sent += 1

        for number in range(12 if job else 0):
            if not in_flight and number == at:
                desk.happen(event, job)
            desk.run_models()
            open_ = desk.actions(job, "in_review", "authorized", "unknown")
            if not open_ and desk.task(job).state != "running":
                break
            for action in open_[:1]:
                if action.state == "authorized":
                    desk.wait(20 * action.attempts)
                    desk.serve(job, action, fates.pop(0) if fates else "ok", meanwhile)
                elif action.state == "unknown":
                    desk.settle(job, action)
                elif (verdict := verdicts.pop(0) if verdicts else "approve") == "leave":
                    return
                else:
                    desk.review(action, verdict)

    @rule(
        pick=one_of(range(4)),
        booking=bookings,
        last=st.lists(payments, min_size=1, max_size=3),
        fates=fates,
        verdicts=verdicts,
        interruption=interruptions,
    )
    def pay_invoices(self, pick, booking, last, fates, verdicts, interruption):
        self.run_task(pick, [[RECEIPT], [booking, *last], last], fates, verdicts, interruption)

    @rule(
        pick=one_of(range(4)),
        drafts=any_drafts,
        fates=fates,
        verdicts=verdicts,
        interruption=interruptions,
    )
    def run_task(self, pick, drafts, fates, verdicts, interruption):
        self.desk.restore()
        earlier = self._any(pick // 2) if pick % 2 else None
        claim = earlier.claim if earlier else self.desk.new_claim()
        self._drive(self.desk.start(claim, drafts), fates, verdicts, interruption)

    @rule(pick=one_of(range(4)), fates=fates, verdicts=verdicts, interruption=interruptions)
    def take_up_again(self, pick, fates, verdicts, interruption):
        self._drive(self._any(pick), fates, verdicts, interruption)

    @rule(pick=one_of(range(3)), last=st.lists(proposals, max_size=2), verdicts=verdicts)
    def redraft(self, pick, last, verdicts):
        self.desk.restore()
        if old := self._any(pick):
            self._drive(self.desk.redraft(old, [last, last]), [], verdicts, None)
