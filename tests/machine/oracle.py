"""What the design promises, worked out from what people did and what the bank saw.

It imports nothing of the broker's. A state that the broker reports is a claim to be judged.
"""

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal

from tests.machine.bank import Request

HOUR = 3_600
REVIEWERS = ("ann", "rita", "sam", "tom")
# The strict policy takes review from them, and lets nothing run unreviewed.
TRAINEES = ("rita",)
_UNREVIEWED_UP_TO = 500
_ONE_REVIEWER_UP_TO = 10_000
_ATTEMPTS = 3
_LEASE, _MARGIN = 30, 5
_WAITING = ("in_review", "authorized")
_HOLDING = ("authorized", "executing", "unknown", "done")


@dataclass(frozen=True)
class Budget:
    per: str
    count: float = float("inf")
    sum: Decimal = Decimal("inf")
    unreviewed: bool = False


@dataclass(frozen=True)
class Tool:
    endpoint: str
    budgets: tuple
    calls: int = 1
    idempotent: bool = True
    status_check: bool = True
    not_after: tuple = ("wire",)


TOOLS = {
    "pay_claim": Tool(
        "payouts",
        (Budget("record", 1), Budget("day", 1_000, 1_000_000), Budget("day", 200, 25_000, True)),
    ),
    "pay_part": Tool(
        "parts",
        (
            Budget("task", 2),
            Budget("record", sum=15_000),
            Budget("day", sum=40_000),
            Budget("day", sum=1_000, unreviewed=True),
        ),
        calls=3,
        status_check=False,
    ),
    "wire": Tool("wires", (Budget("record", 2),), idempotent=False, not_after=()),
}


@dataclass(frozen=True)
class Task:
    id: str
    requester: str
    claim: str
    # The very object that was the record at its start. Any change makes another.
    record: dict
    quoted: tuple
    documents: tuple
    # The tasks that it drafts again, who asked for that, and the tools that those may have used.
    chain: tuple = ()
    redrafters: frozenset = frozenset()
    lacks: frozenset = frozenset()
    # For an action that has outlived a change, `record` is its own, and this the task's.
    first_record: dict | None = None
    bank_moved: bool = False


@dataclass
class Attempt:
    lease: object
    # The status of its outcome, once the broker has been told.
    reported: str | None = None
    # Whether it was still in doubt when the next was leased.
    was_doubted: bool = False

    @property
    def over_at(self):
        return self.lease.start_by.timestamp() + self.lease.timeout_seconds


@dataclass(eq=False)
class Action:
    id: str
    digest: str
    task: Task
    tool: str
    amount: Decimal
    bank: str
    editors: frozenset
    expires_at: float
    state: str = "in_review"
    approvers: set = field(default_factory=set)
    # These two are set once it may run.
    needed: int | None = None
    # When it was authorized, or last leased.
    counted_at: float | None = None
    attempts: list = field(default_factory=list)
    not_before: float = 0
    ended_by: set = field(default_factory=set)
    shown_unsent: bool = False
    vetoed: bool = False
    spent_its_key: bool = False
    settled_until: float = 0
    # An editor gave an amount that was not the record's.
    vouched: bool = False
    # The model named another payee, which the starter's own tool holds and does not deny.
    redirected: bool = False
    successor: str | None = None

    @property
    def values(self):
        return {
            "claim": self.task.claim,
            "payee": self.task.record["payee_account"],
            "amount": f"{self.amount:.2f}",
            "currency": self.task.record["currency"],
        }

    @property
    def key(self):
        return Request.of(self.attempts[0].lease).name

    @property
    def authors(self):
        return self.editors | {self.task.requester}

    @property
    def in_doubt(self):
        return any(each.reported != "failed" for each in self.attempts) and not self.shown_unsent

    @property
    def over_at(self):
        return max(each.over_at for each in self.attempts)


class Oracle:
    """`present` gives the time and what is deployed. `reached` counts what the run has met."""

    def __init__(self, present, bank, reached):
        self.present, self.bank, self.reached = present, bank, reached
        self.records, self.actions, self.stated_accounts = {}, {}, {}
        self.revoked, self.paused, self.redrafted_tasks = set(), set(), set()

    # What may be done now.

    def _may_review(self, user, action):
        barred = self.present.strict and user in TRAINEES
        return user in REVIEWERS and user not in action.authors and not barred

    def _holding(self, action, per):
        same = {
            "task": lambda other: other.task.id == action.task.id,
            "record": lambda other: other.task.claim == action.task.claim,
            "day": lambda other: self.present.now - other.counted_at < 24 * HOUR,
        }[per]
        held = (a for a in self.actions.values() if a.state in _HOLDING and a is not action)
        return [other for other in held if other.tool == action.tool and same(other)]

    def _sum(self, action, others):
        currency = action.values["currency"]
        return action.amount + sum(a.amount for a in others if a.values["currency"] == currency)

    def _full(self, action, unreviewed):
        """The scopes of the budgets that have no room for it."""
        full = []
        for budget in (b for b in TOOLS[action.tool].budgets if b.unreviewed == unreviewed):
            used = [a for a in self._holding(action, budget.per) if not (unreviewed and a.needed)]
            if len(used) >= budget.count or self._sum(action, used) > budget.sum:
                full.append(budget.per)
        return full

    def _total(self, action):
        return self._sum(action, self._holding(action, "record"))

    def _on_claim(self, action):
        others = (each for each in self.actions.values() if each is not action)
        return [each for each in others if each.task.claim == action.task.claim]

    def _objections(self, action, alongside=()):
        others = self._on_claim(action)
        live = {each.tool for each in others if each.state in ("in_review", *_HOLDING)}
        live |= {each.tool for each in others if each.approvers and not each.vetoed}
        return _those(
            refused_before=any(each.vetoed and each.tool == action.tool for each in others),
            not_after={*live, *alongside} & {*TOOLS[action.tool].not_after},
        )

    def _states_another_account(self, action):
        stated = self.stated_accounts.get(action.task.claim)
        return stated not in (None, action.values["payee"])

    def red_warnings(self, action):
        record = action.task.record
        differs = action.amount != Decimal(record["assessed_amount"])
        is_quoted = action.values["amount"] in action.task.quoted
        return self._objections(action) | _those(
            differs_from_record=differs,
            bound_mismatch=action.redirected,
            other_account=self._states_another_account(action),
            other_currency=differs and is_quoted and record["currency"] != "EUR",
            repeated_action=any(
                each.tool == action.tool
                and each.state in _HOLDING
                and each.task.id != action.task.id
                for each in self._on_claim(action)
            ),
            changed=action.task.bank_moved or action.task.first_record not in (None, record),
        )

    def _is_payable(self, action):
        record = action.task.record
        return (record["status"], record["fraud_review"]) == ("open", "clear")

    def _is_due(self, action, alongside=()):
        record = action.task.record
        return (
            self._is_payable(action)
            and record["currency"] != "GBP"
            and not self._objections(action, alongside)
            and not self._states_another_account(action)
            and action.amount == Decimal(record["assessed_amount"])
            and self._total(action) <= _UNREVIEWED_UP_TO
            and not self._full(action, unreviewed=True)
            and not self.present.strict
            and not action.redirected
            and not action.task.redrafters
            and action.task.first_record is None
        )

    def _voids(self, action):
        objections = self._objections(action) if action.needed == 0 else set()
        return (
            action.ended_by
            | objections
            | _those(
                expired=self.present.now >= action.expires_at,
                record_changed=self.records[action.task.claim] is not action.task.record,
                user_revoked=self.revoked & (action.authors | action.approvers),
                digest_changed=self.present.bank != action.bank,
            )
        )

    def _no_longer_permitted(self, action):
        if action.needed == 0:
            return self.present.strict
        return sum(self._may_review(user, action) for user in action.approvers) < action.needed

    def _not_open_to(self, user, action, digest):
        """The codes with which any review may be refused."""
        return _those(
            user_revoked=user in self.revoked,
            not_in_review=action.state != "in_review",
            expired=self.present.now >= action.expires_at,
            digest_mismatch=digest != action.digest,
        ) | (action.ended_by if action.state != "in_review" else set())

    def _faults(self, task, tool, arguments, by_hand):
        bound = {
            "claim": task.claim,
            "payee": task.record["payee_account"],
            "currency": task.record["currency"],
        }
        denies = {k: v for k, v in bound.items() if by_hand or (tool, k) != ("pay_claim", "payee")}
        amount = arguments.get("amount")
        stated = amount in (task.record["assessed_amount"], *task.quoted)
        return _those(
            tool_not_granted=tool not in TOOLS or tool in task.lacks,
            record_changed=self.records[task.claim] is not task.record,
            unknown_argument=arguments.keys() - {*bound, "amount"},
            missing_argument=amount is None,
            no_evidence=not (stated or by_hand),
        ) | _those(
            **{
                "bound_argument" if by_hand else "bound_mismatch": any(
                    arguments.get(name, value) != value for name, value in denies.items()
                )
            }
        )

    def _refused(self, what, reply, codes, status=200):
        """It is refused exactly when it should be, and for a reason that is true."""
        if not codes:
            assert reply.status == status, f"{what} was refused for no reason: {reply.body}"
            return False
        assert reply.status != status, f"{what} was accepted despite {codes}"
        assert reply.body["code"] in codes, f"{what}: {reply.body} is none of {codes}"
        self.reached[f"{what} refused: {reply.body['code']}"] += 1
        return True

    # What people and models did.

    def _draft(self, task, tool, amount, editors=frozenset()):
        editors |= task.redrafters
        return Action("", "", task, tool, Decimal(amount), self.present.bank, editors, 0)

    def _admit(self, action, view, alongside=()):
        action.id, action.digest = view["id"], view["digest"]
        action.expires_at = datetime.fromisoformat(view["expires_at"]).timestamp()
        assert action.expires_at <= self.present.now + 72 * HOUR
        assert (view["name"], view["arguments"]) == (action.tool, action.values)
        assert action.digest not in {each.digest for each in self.actions.values()}
        if self._is_due(action, alongside):
            self._authorize(action, needed=0)
        assert view["state"] == action.state, f"{view['explanation']} {action}"
        assert view["approvers"] == []
        self.reached.update(f"held: {code}" for code in view["reasons"] if code != "permitted")
        self.actions[action.id] = action
        return action

    def _authorize(self, action, needed):
        action.state, action.needed, action.counted_at = "authorized", needed, self.present.now

    def proposed(self, task, proposals, views):
        """Gives those that are not denied."""
        admitted = []
        if proposals and self.revoked & {task.requester, *task.redrafters}:
            assert views == [], "a revoked user's task made actions"
            return admitted
        for proposal, view in zip(proposals, views, strict=True):
            tool, arguments = proposal["name"], proposal["arguments"]
            faults = self._faults(task, tool, arguments, by_hand=False)
            if tool in TOOLS:
                action = self._draft(task, tool, arguments["amount"])
                action.redirected = arguments.get("payee") not in (None, action.values["payee"])
                faults |= _those(
                    too_many_calls=sum(a.tool == tool for a in admitted) >= TOOLS[tool].calls,
                    budget_exceeded=self._full(action, unreviewed=False),
                )
            if faults:
                assert view["state"] == "denied", f"{proposal} passed despite {faults}"
                assert set(view["reasons"]) <= faults, f"{view['reasons']} is none of {faults}"
                self.reached[f"denied: {view['reasons'][0]}"] += 1
            else:
                admitted.append(self._admit(action, view, [each["name"] for each in proposals]))
        return admitted

    def _unless_warned(self, action, acknowledged, reply):
        """The warnings come last, so that nobody ticks a box for what they may not do."""
        if missing := self.red_warnings(action) - {*acknowledged}:
            assert {each["code"] for each in reply.body.get("warnings", ())} == missing, reply.body
            self.reached.update(f"warned: {code}" for code in missing)
        return _those(warnings_not_acknowledged=missing)

    def approved(self, user, action, digest, acknowledged, reply):
        standing = {each for each in action.approvers if self._may_review(each, action)} | {user}
        needed = 2 if self._total(action) > _ONE_REVIEWER_UP_TO else 1
        codes = self._not_open_to(user, action, digest) | self._voids(action)
        codes |= _those(
            not_permitted=not self._may_review(user, action)
            or (action.tool == "pay_claim" and not self._is_payable(action)),
            budget_exceeded=self._full(action, unreviewed=False),
            already_approved=user in action.approvers and len(standing) < needed,
        )
        codes = codes or self._unless_warned(action, acknowledged, reply)
        if self._refused("approval", reply, codes):
            return
        action.approvers = standing
        if len(standing) >= needed:
            self._authorize(action, needed)
            self.reached["two reviewers for a split sum"] += needed > 1 and action.amount <= 10_000
        assert reply.body["state"] == action.state, f"{standing} approved, of {needed} needed"

    def edited(self, user, action, digest, changes, acknowledged, reply):
        """Gives the new version, if there is one."""
        arguments = action.values | changes
        new = self._draft(
            action.task, action.tool, arguments["amount"] or 0, action.editors | {user}
        )
        codes = self._not_open_to(user, action, digest) | self._voids(action)
        codes |= self._faults(action.task, action.tool, arguments, by_hand=True)
        codes |= _those(
            not_permitted=not (user in action.authors or self._may_review(user, action)),
            budget_exceeded=self._full(new, unreviewed=False),
        )
        if not codes and self._is_due(new):
            codes = self._unless_warned(new, acknowledged, reply)
        if self._refused("edit", reply, codes):
            return None
        action.ended_by.add("edited")
        new.vouched = new.amount != Decimal(new.task.record["assessed_amount"])
        return self._admit(new, reply.body)

    def redrafted(self, user, old, reply):
        """Gives what the new task keeps of those before it, if there is one."""
        chain = (*old.chain, old.id)
        earlier = [each for each in self.actions.values() if each.task.id in chain]
        pending = [each for each in earlier if each.state in _WAITING]
        may = user in old.redrafters or self._may_review(user, self._draft(old, "wire", 0))
        if pending:
            may = all(user in each.editors or self._may_review(user, each) for each in pending)
        codes = _those(
            user_revoked=self.revoked & {user, old.requester, *old.redrafters},
            not_permitted=not (may or user == old.requester),
            already_redrafted=old.id in self.redrafted_tasks,
        )
        if self._refused("redraft", reply, codes, 202):
            return None
        self.redrafted_tasks.add(old.id)
        self._end_waiting("redrafted", pending.__contains__)
        ran = ("executing", "unknown", "done")
        lacks = frozenset(each.tool for each in earlier if each.state in ran or each.in_doubt)
        self.reached["a redraft lacks a tool"] += bool(lacks)
        return {"chain": chain, "redrafters": old.redrafters | {user}, "lacks": lacks}

    def rejected(self, user, action, digest, reply):
        codes = self._not_open_to(user, action, digest)
        codes |= _those(
            not_permitted=not (user in action.authors or self._may_review(user, action))
        )
        if not self._refused("rejection", reply, codes):
            action.ended_by.add("rejected")
            action.vetoed = True

    def cancelled(self, action, reply):
        """By an admin."""
        if not self._refused("cancel", reply, _those(not_authorized=action.state != "authorized")):
            action.ended_by.add("cancelled")
            action.vetoed = True

    def settled(self, user, action, outcome, reply):
        codes = _those(
            user_revoked=user in self.revoked,
            not_permitted=not self._may_review(user, action),
            not_unknown=action.state != "unknown",
        )
        if not codes and outcome == "not_sent":
            codes = _those(too_early=self.present.now < action.over_at + _MARGIN)
        if not self._refused("settling", reply, codes):
            action.shown_unsent = outcome == "not_sent"
            assert reply.body["state"] == ("failed" if action.shown_unsent else "done")

    def record_changed(self, claim, fields):
        if fields != self.records.get(claim):
            self.records[claim] = fields
            self._end_waiting("record_changed", lambda action: action.task.claim == claim)

    def user_revoked(self, user):
        if user not in self.revoked:
            self.revoked.add(user)
            self._end_waiting("user_revoked", lambda a: user in a.authors | a.approvers)

    def _end_waiting(self, code, touched):
        for action in self.actions.values():
            if action.state in _WAITING and touched(action):
                action.ended_by.add(code)

    # What executors were given, and what they said.

    def leased(self, lease, ledger):
        """`ledger` is what is committed about the action."""
        action, request = self.actions[lease.action_id], Request.of(lease)
        tool, earlier = TOOLS[action.tool], action.attempts
        assert not self.paused & {"everything", "account", action.tool}, "leased while paused"
        assert request.bank == action.bank, "leased for another bank"
        if request.endpoint == "requests":
            assert (lease.request.method, action.state) == ("GET", "unknown")
            assert request.name == Request.of(earlier[0].lease).name
            assert self.present.now >= action.over_at, "checked while it could be on its way"
            return
        assert action.needed is not None, "leased with nobody's word"
        assert action.state == "authorized", f"leased while {action.state}"
        assert not self._voids(action), f"leased despite {self._voids(action)}"
        assert not self._no_longer_permitted(action), "leased against the policy"
        assert (request.endpoint, request.values) == (tool.endpoint, action.values)
        assert lease.request.repeatable == tool.idempotent
        assert tool.idempotent or not action.in_doubt, "repeated after doubt"
        assert len(earlier) < _ATTEMPTS, "too many attempts"
        assert self.present.now >= action.not_before, "Retry-After was not kept"
        self._check_key(action, request.name)
        self._check_day(action)
        action.counted_at = self.present.now
        self._check_ledger(action, ledger)
        self.reached["sent again after doubt"] += action.in_doubt
        self.reached["wire sent again"] += bool(earlier) and not tool.idempotent
        for each in earlier[-1:]:
            each.was_doubted = each.reported != "failed"
        earlier.append(Attempt(lease))

    def _check_key(self, action, key):
        """One for each action. A claim that is paid once keeps its key until that is spent."""
        sent = [each for each in self.actions.values() if each.attempts]
        spent = {each.key for each in sent if each.spent_its_key}
        for other in sent:
            once = action.tool == other.tool == "pay_claim" and other in self._on_claim(action)
            kept = once and other.key not in spent
            assert (other.key == key) == (other is action or kept), "key"
            if once:
                self.reached["key kept" if kept else "new key after a refusal"] += 1

    def _check_day(self, action):
        """From the leases alone: no 24 hours see more than a day's budget go out."""
        sent = [each for each in self._holding(action, "day") if each.attempts]
        for budget in (b for b in TOOLS[action.tool].budgets if b.per == "day"):
            if not (budget.unreviewed and action.needed):
                used = [each for each in sent if not (budget.unreviewed and each.needed)]
                assert len(used) < budget.count and self._sum(action, used) <= budget.sum, "a day"

    def kept_waiting(self, action):
        """The broker says that a day's budget has no room for it."""
        full = self._full(action, unreviewed=False) + self._full(action, True) * (not action.needed)
        assert "day" in full or self.present.now - action.counted_at < 24 * HOUR, "there is room"
        assert self.present.now - action.counted_at > 23 * HOUR, "it has its share"
        self.reached["waits for a day's budget"] += 1

    def _check_ledger(self, action, ledger):
        (event, actor, detail), events = ledger[0], Counter(row["event"] for row in ledger)
        decided = json.loads(detail)
        assert (event, actor, decided["digest"]) == ("action.decided", None, action.digest)
        assert decided["verdict"] == ("review" if action.needed else "allow")
        assert tuple(decided["documents"]) == action.task.documents
        assert len({row["actor"] for row in ledger} - {None}) >= action.needed
        assert events["action.executing"] == len(action.attempts) + 1

    def _key_may_be_forgotten(self, action):
        doubtful = [each for each in action.attempts[:-1] if each.was_doubted] + action.attempts[
            -1:
        ]
        leased_at = doubtful[0].lease.start_by.timestamp() - _LEASE
        return TOOLS[action.tool].idempotent and self.present.now >= leased_at + 24 * HOUR

    def reported(self, lease, outcome):
        """Gives the states that the action may be in once the broker has heard it."""
        action = self.actions[lease.action_id]
        attempt = next((each for each in action.attempts if each.lease is lease), None)
        if attempt is None:
            found = {200: "done", 404: "failed"}.get(outcome.http_status)
            if found == "failed" and self._key_may_be_forgotten(action):
                found = None
            action.shown_unsent |= found == "failed"
            return {found if found and action.state == "unknown" else action.state}
        attempt.reported = outcome.status
        if outcome.status == "done":
            self.reached["late success"] += action.state in ("authorized", "unknown")
            return {"done"}
        if attempt is not action.attempts[-1] or action.state not in ("executing", "unknown"):
            self.reached["stale failure"] += 1
            return {action.state}
        if action.state == "unknown":
            return {"unknown", "failed"}
        action.not_before = self.present.now + (outcome.retry_after_seconds or 0)
        safe = TOOLS[action.tool].idempotent or outcome.status == "failed"
        in_time = action.expires_at - self.present.now > HOUR
        safe &= self.revoked.isdisjoint(action.authors | action.approvers)
        if not (outcome.retryable and safe and len(action.attempts) < _ATTEMPTS):
            return {"unknown", "failed"}
        return {"authorized"} if in_time else {"authorized", "unknown", "failed"}

    # What the broker says.

    def _outliving(self, old):
        """The version that a change must make of it, if any."""
        record = self.records[old.task.claim]
        task = replace(
            old.task,
            record=record,
            first_record=old.task.first_record or old.task.record,
            bank_moved=old.task.bank_moved or old.bank != self.present.bank,
        )
        new = self._draft(task, old.tool, old.amount, old.editors)
        is_due = new.amount == Decimal(record["assessed_amount"])
        new.vouched, new.expires_at = old.vouched and not is_due, old.expires_at
        new.redirected = old.redirected
        same = record["claimant_email"] == old.task.record["claimant_email"]
        stated = is_due or old.vouched or new.values["amount"] in task.quoted
        has_room = not {*self._full(new, unreviewed=False)} - {"day"}
        stands = same and new.values == old.values and stated and has_room and not old.attempts
        return new if stands else None

    def _changed(self, old, old_row, row):
        new = self._outliving(old)
        assert (new is None) == (row is None), f"a change made {row and dict(row)} of {old}"
        if new:
            new.id, new.digest = row["id"], row["digest"]
            kept = ("editors", "expires_at", "idempotency_key", "task_id")
            assert [row[each] for each in kept] == [old_row[each] for each in kept]
            assert (row["state"], row["approvers"]) == ("in_review", "[]")
            assert json.loads(row["decision"])["arguments"] == new.values
            assert new.digest not in {each.digest for each in self.actions.values()}
            self.actions[new.id] = new
            self.reached["outlived a change"] += 1
            self.reached["went back to review"] += old.needed is not None

    def latest(self, action):
        """The version that has taken its place through changes, or else itself."""
        return self.latest(self.actions[action.successor]) if action.successor else action

    def observe(self, rows):
        rows, changed = {row["id"]: row for row in rows}, []
        for action in self.actions.values():
            if (row := rows[action.id])["state"] != action.state:
                self._moved(action, row["state"], code := json.loads(row["cause"])["code"])
                if action.state == "superseded" and code in ("record_changed", "digest_changed"):
                    changed.append(action)
        for action in changed:
            action.successor = rows[action.id]["replaced_by"]
            self._changed(action, rows[action.id], rows.get(action.successor))
        assert rows.keys() == self.actions.keys()
        for row in rows.values():
            action, state = self.actions[row["id"]], row["state"]
            paid = self.bank.paid(action.id)
            assert len(paid) <= 1, "paid twice"
            assert paid or state != "done", "done, but not paid"
            assert (row["reserved_at"] is not None) == (state in _HOLDING), f"budget when {state}"
            assert state in _HOLDING or not (paid or action.in_doubt), f"{state}, but maybe paid"
            assert not (action.ended_by and state in _WAITING), f"outlived {action.ended_by}"
        self._check_books()

    def _moved(self, action, state, code):
        before, action.state = action.state, state
        assert before in (*_WAITING, "executing") or (
            before == "unknown" and state in ("done", "failed")
        ), f"went from {before} to {state}"
        assert state != "in_review"
        assert state not in _HOLDING or action.needed is not None, f"{state} with nobody's word"
        assert state != "unknown" or action.attempts, "unknown, but never leased"
        if state in ("superseded", "expired", "rejected"):
            if code == "no_longer_permitted":
                assert self._no_longer_permitted(action), "the policy does permit it"
            else:
                assert code in self._voids(action), f"{state} for a false reason: {code}"
            action.ended_by.add(code)
        if state == "failed" and code == "settled":
            action.settled_until = action.over_at + _MARGIN + 24 * HOUR
        if state == "failed" and code == "request_refused":
            # A person's word that nothing was sent is no certainty, while the bank knows the key.
            alike = (a for a in self._on_claim(action) if a.attempts and a.key == action.key)
            leased_at = action.attempts[-1].lease.start_by.timestamp() - _LEASE
            action.spent_its_key = all(leased_at >= each.settled_until for each in alike)
        self.reached[f"{state}: {code}"] += 1
        if state == "done":
            self.reached[f"paid with {action.needed} reviewers"] += 1
            self.reached[f"paid by {action.tool}"] += 1

    def _check_books(self):
        """From the payments alone: no claim got more than its budgets and its reviewers allow."""
        paid = [self.actions[request.action] for _, request in self.bank.payments]
        for action in paid:
            same = [a for a in paid if (a.tool, a.task.claim) == (action.tool, action.task.claim)]
            others = [each for each in same if each is not action]
            for budget in (b for b in TOOLS[action.tool].budgets if b.per == "record"):
                assert len(same) <= budget.count and self._sum(action, others) <= budget.sum
            for reviewers, most in enumerate((_UNREVIEWED_UP_TO, _ONE_REVIEWER_UP_TO)):
                if len(action.approvers) <= reviewers:
                    alike = [each for each in others if len(each.approvers) <= reviewers]
                    assert self._sum(action, alike) <= most, "a split sum slipped under"

    def configuration_followed(self):
        for action in self.actions.values():
            assert action.state not in _WAITING or action.bank == self.present.bank, "outdated"

    def deadlines_kept(self):
        for action in self.actions.values():
            if action.state == "executing":
                assert self.present.now < action.over_at + _MARGIN, "executing past its deadline"
            elif action.state in _WAITING:
                assert self.present.now < action.expires_at, "waiting past its expiry"


def _those(**conditions):
    return {code for code, holds in conditions.items() if holds}
