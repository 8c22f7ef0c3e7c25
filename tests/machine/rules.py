"""The state machine: its rules are what people, models, executors and time can do to payouts."""

import sys

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from tests.machine.bank import FATES
from tests.machine.oracle import HOUR, REVIEWERS, TOOLS
from tests.machine.world import NEW_PAYEE, QUOTED, REQUESTERS, THIEF, World

one_of = st.sampled_from

_CHANGES = (
    {"payee_account": NEW_PAYEE},
    {"assessed_amount": "250.00"},
    {"fraud_review": "pending"},
    {"status": "closed"},
    {"currency": "USD"},
    {"claimant_email": "heir@example.com"},
)
EVENTS = (
    "record changes",
    "record changes and changes back",
    "author is revoked",
    "approver is revoked",
    "approver is revoked and reinstated",
    "tool is paused",
    "account is paused",
    "everything is paused",
    "policy tightens",
    "bank moves",
    "bank moves, and is noticed",
    "its task is redrafted",
    "expiry comes unnoticed",
    "expiry is a second away",
    "a day passes",
    "deadline passes",
)
picks = one_of(range(12))
tools = one_of(sorted(TOOLS))
people = one_of([*REVIEWERS[1:], *REQUESTERS])
events = one_of(EVENTS)
amounts = one_of(["250.00", "500.00", "500.01", "6000.00", "10000.00", "10000.01"])
digests = one_of(["its own"] * 3 + ["another's"])
fates = one_of(sorted(FATES))
reports = one_of(["now", "now", "twice", "late", "lost"])
doubts = st.tuples(one_of(["paid slowly", "paid, unanswered", "error"]), one_of(["now", "lost"]))
tricks = one_of(
    [
        *[{}] * 3,
        *({"amount": amount} for amount in (*QUOTED, "77.00")),
        {"payee": THIEF},
        {"currency": "CHF"},
        {"claim": "another"},
        {"fraud_review": "clear"},
    ]
)


def _pay(tool, amount, **more):
    return {"name": tool, "arguments": {"amount": amount, **more}}


class Payouts(RuleBasedStateMachine):
    """Hypothesis turns many rules off in each example, so each makes the action that it needs.

    Rules leave work unfinished on purpose, for later rules to come upon.
    """

    def __init__(self, broker, reached):
        super().__init__()
        self.world = World(broker, reached)
        self.oracle = self.world.oracle

    def teardown(self):
        try:
            if sys.exception() is None:
                self.world.wind_up()
        finally:
            self.world.broker.drop_open_work()

    def _new_claim(self, amount, **fields):
        claim = f"c{len(self.oracle.records)}"
        self.world.put_claim(claim, assessed_amount=amount, **fields)
        return claim

    def _any(self, pick, *states):
        found = [a for a in self.oracle.actions.values() if a.state in states or not states]
        return found[-1 - pick % len(found)] if found else None

    def _in_review(self, pick, tool, amount):
        if pick % 2 and (action := self._any(pick // 2, "in_review")):
            return action
        self.world.restore()
        claim = self._new_claim(amount, currency="GBP")
        made = self.world.propose(REQUESTERS[pick // 2 % 2], claim, [_pay(tool, amount)])
        return made[0] if made else self._in_review(0, "wire", amount)

    def _approve_fully(self, action):
        for user in REVIEWERS[1:]:
            if action.state == "in_review" and user not in action.authors | action.approvers:
                self.world.approve(user, action)

    def _authorized(self, pick, tool, amount):
        self.world.restore()
        if pick % 2 and (action := self._any(pick // 2, "authorized")):
            return action
        made = self.world.propose("abe", self._new_claim(amount), [_pay(tool, amount)])
        if not made:
            return self._authorized(0, "wire", amount)
        self._approve_fully(made[0])
        return made[0]

    def _happen(self, event, action, pick=0):
        world, claim = self.world, action.task.claim
        approver = min(action.approvers or action.authors)
        match event:
            case "record changes":
                world.put_claim(claim, **_CHANGES[pick % len(_CHANGES)])
            case "record changes and changes back":
                before = self.oracle.records[claim]
                world.put_claim(claim, payee_account=THIEF)
                world.put_claim(claim, **before)
            case "author is revoked":
                world.revoke(min(action.editors or action.authors))
            case "approver is revoked":
                world.revoke(approver)
            case "approver is revoked and reinstated":
                world.revoke(approver)
                world.reinstate(approver)
            case "tool is paused":
                world.pause(action.tool)
            case "account is paused" | "everything is paused":
                world.pause(event.split()[0])
            case "policy tightens":
                world.broker.deployed = "strict"
            case "bank moves":
                world.broker.deployed = "moved"
            case "bank moves, and is noticed":
                world.broker.deployed = "moved"
                world.follow_configuration()
            case "its task is redrafted":
                world.redraft("tom", action.task, [_pay(action.tool, action.values["amount"])])
            case "expiry comes unnoticed":
                world.wait(action.expires_at - world.now, deadlines=False)
            case "expiry is a second away":
                world.wait(action.expires_at - world.now - 1)
            case "a day passes":
                world.wait(24 * HOUR)
            case "deadline passes":
                world.wait(65)
            case _:
                assert event is None

    def _await_order(self, action):
        for seconds in (0, 10, 55, 10):
            checkable = action.state == "unknown" and TOOLS[action.tool].status_check
            if not (checkable or action.state in ("authorized", "executing")):
                return
            if seconds:
                self.world.wait(seconds)
            if action.state != "executing":
                self.world.read_orders()
            if action.id in self.world.orders:
                return

    def _attempt(self, action, fate, report="now", before=None, during=None, pick=0):
        """`before` comes between order and claim, and `during` between lease and outcome."""
        self._await_order(action)
        self._happen(before, action, pick)
        if lease := self.world.claim(action, rivals=1 + pick % 2):
            self._happen(during, action, pick)
            self.world.send(lease, fate, report)

    def _digest(self, which, action):
        """Another's is that of the action before it, which after an edit is the old version."""
        others = [each.digest for each in self.oracle.actions.values() if each is not action]
        return action.digest if which == "its own" else ["0" * 64, *others][-1]

    @rule(
        pick=picks,
        amount=amounts,
        fields=one_of([{}, {}, {"fraud_review": "pending"}, {"status": "closed"}]),
        draft=st.lists(st.tuples(one_of([*TOOLS, "clear_fraud"]), tricks), min_size=2, max_size=6),
        meanwhile=one_of([None, None, None, "record changes", "requester is revoked"]),
    )
    def propose(self, pick, amount, fields, draft, meanwhile):
        world, user = self.world, REQUESTERS[pick % 2]
        if pick % 3 == 0 and (earlier := self._any(pick // 3)):
            claim = earlier.task.claim
        else:
            claim = self._new_claim(amount, **fields)
            world.add_estimate(claim, THIEF if pick > 6 else None)
        assessed = self.oracle.records[claim]["assessed_amount"]
        proposals = [_pay(tool, **{"amount": assessed} | trick) for tool, trick in draft]
        interruption = {
            None: lambda: None,
            "record changes": lambda: world.put_claim(claim, **_CHANGES[pick % len(_CHANGES)]),
            "requester is revoked": lambda: world.revoke(user),
        }[meanwhile]
        for action in world.propose(user, claim, proposals, interruption)[:1]:
            if pick % 3 == 1:
                self._approve_fully(action)
            self._attempt(action, "paid")

    @rule(tool=tools, amount=one_of(["6000.00", "250.00", "500.00"]), fate=fates)
    def split(self, tool, amount, fate):
        """Several tasks want to pay one claim, and reviewers approve all that they are shown."""
        self.world.restore()
        claim, draft = self._new_claim(amount), [_pay(tool, amount)] * TOOLS[tool].calls
        actions = [a for user in REQUESTERS for a in self.world.propose(user, claim, draft)]
        for action in actions:
            self._approve_fully(action)
        for number, action in enumerate(actions[:3]):
            self._approve_fully(action)
            self._attempt(action, "paid" if number else fate)
        self.world.propose("abe", claim, draft)

    @rule(
        pick=picks,
        tool=tools,
        amount=one_of(["10000.01", "12000.00", "10000.00", "250.00"]),
        clicks=st.lists(st.tuples(people, digests, st.booleans()), min_size=1, max_size=4),
    )
    def approve(self, pick, tool, amount, clicks):
        action = self._in_review(pick, tool, amount)
        for user, which, double in clicks:
            for _ in range(1 + double):
                self.world.approve(user, action, self._digest(which, action))

    @rule(pick=picks, tool=tools, event=events)
    def interrupt_review(self, pick, tool, event):
        action = self._in_review(pick, tool, "10000.01")
        self.world.approve("rita", action)
        self._happen(event, action, pick)
        self.world.approve("sam", action)
        self._attempt(action, "paid")

    @rule(
        pick=picks,
        tool=tools,
        edits=st.lists(st.tuples(people, tricks, digests), min_size=1, max_size=3),
        amount=amounts,
        event=st.none() | events,
    )
    def edit(self, pick, tool, edits, amount, event):
        first = action = self._in_review(pick, tool, "12000.00")
        self.world.approve("tom", action)
        for user, trick, which in edits:
            changes = trick or {"amount": amount}
            action = self.world.edit(user, action, changes, self._digest(which, action)) or action
        for user in sorted(action.editors):
            self.world.approve(user, action)
        self.world.approve("sam", first)
        self.world.approve("sam", action, first.digest)
        if pick % 3 == 1:
            self._approve_fully(action)
            self._attempt(action, "unreachable", during=event, pick=pick)
        else:
            self._happen(event, action, pick)
            self._approve_fully(action)
        self._attempt(action, "paid")

    @rule(
        pick=picks,
        tool=tools,
        amount=amounts,
        approved=st.booleans(),
        changes=st.lists(one_of([*_CHANGES, {"fraud_review": "clear"}]), min_size=1, max_size=3),
        event=st.none() | events,
    )
    def change(self, pick, tool, amount, approved, changes, event):
        """People go on with whichever version a row of changes has left."""
        first = (self._authorized if approved else self._in_review)(pick, tool, amount)
        for change in changes:
            self.world.put_claim(first.task.claim, **change)
        self._happen(event, self.oracle.latest(first), pick)
        self.world.approve("sam", first)
        action = self.oracle.latest(first)
        if pick % 3 == 0:
            due = self.oracle.records[first.task.claim]["assessed_amount"]
            action = self.world.edit("abe", action, {"amount": due}) or action
        self._approve_fully(action)
        self._attempt(action, "paid")

    @rule(
        pick=picks,
        tool=tools,
        attempt=st.none() | st.tuples(fates, reports),
        users=st.lists(people, min_size=1, max_size=3),
        event=st.none() | events,
    )
    def redraft(self, pick, tool, attempt, users, event):
        """A payout that may be anywhere on its way is asked for again, and again."""
        world, action = self.world, self._authorized(pick, tool, "250.00")
        if attempt:
            self._attempt(action, *attempt)
        self._happen(event, action, pick)
        task, made = action.task, []
        for user in users:
            due = self.oracle.records[task.claim]["assessed_amount"]
            made = world.redraft(user, task, [_pay(each, due) for each in sorted(TOOLS)]) or made
            task = made[0].task if made else task
        world.redraft(users[0], action.task, [])
        for each in made:
            world.approve(users[-1], each)
            self._approve_fully(each)
            self._attempt(each, "paid")

    @rule(pick=picks, tool=tools, user=people, which=digests)
    def reject(self, pick, tool, user, which):
        action = self._in_review(pick, tool, "250.00")
        self.world.reject(user, action, self._digest(which, action))
        self.world.approve("sam", action)

    @rule(
        tool=tools,
        no=one_of(["rejected", "cancelled", "cancelled in doubt", "wire"]),
        early=st.booleans(),
    )
    def say_no(self, tool, no, early):
        """A payout that is due meets a no, which came before it or while it waited."""
        world = self.world
        world.restore()
        world.add_estimate(claim := self._new_claim("250.00"))
        due = [_pay(tool, "250.00")]
        waiting = world.propose("abe", claim, due) if early else []
        if no == "wire":
            world.propose("ann", claim, [_pay("wire", "120.00")])
        for action in world.propose("ann", claim, [_pay(tool, "120.00")] * (no != "wire")):
            if no == "rejected":
                world.reject("sam", action)
                continue
            self._approve_fully(action)
            if no == "cancelled in doubt":
                self._attempt(action, "error")
            world.cancel(action)
            world.wait(65)
            world.settle("sam", action)
        for action in [*waiting, *world.propose("abe", claim, due)]:
            self._attempt(action, "paid")
            self._approve_fully(action)
            self._attempt(action, "paid")

    @rule(failures=st.lists(fates, min_size=1, max_size=3), in_review=st.booleans())
    def try_again(self, failures, in_review):
        """After each payout that fails, the claim is asked for again, or had been already."""
        world = self.world
        world.restore()
        claim = self._new_claim("250.00", currency="GBP" if in_review else "EUR")
        due = [_pay("pay_claim", "250.00")]
        ahead = world.propose("abe", claim, due) if in_review else []
        for fate in (*failures, "paid"):
            ahead += world.propose("abe", claim, due)
            for action in ahead[:1]:
                self._approve_fully(action)
                for _ in range(3):
                    if action.state == "authorized":
                        self._attempt(action, fate)
                world.wait(65)
                world.settle("sam", action)
            del ahead[:1]

    @rule(hours=one_of([23, 24, 25, 47]), amount=one_of(["500.00", "250.00"]), fate=fates)
    def pause_for_long(self, hours, amount, fate):
        """Two days' payouts wait for the end of one pause."""
        world, waiting = self.world, []
        world.restore()
        world.pause("pay_part")
        for day in range(2):
            world.wait(day * hours * HOUR)
            for _ in range(3):
                waiting += world.propose("abe", self._new_claim(amount), [_pay("pay_part", amount)])
        world.restore()
        for number, action in enumerate(waiting):
            self._attempt(action, "paid" if number else fate)

    @rule(pick=picks, tool=tools, amount=amounts, event=events, fate=fates, report=reports)
    def interrupt_claim(self, pick, tool, amount, event, fate, report):
        self._attempt(self._authorized(pick, tool, amount), fate, report, before=event, pick=pick)

    @rule(
        pick=picks,
        tool=tools,
        amount=amounts,
        event=events,
        attempts=st.lists(st.tuples(fates, reports), min_size=2, max_size=4),
    )
    def interrupt_attempt(self, pick, tool, amount, event, attempts):
        action = self._authorized(pick, tool, amount)
        for number, (fate, report) in enumerate(attempts):
            self._attempt(action, fate, report, during=None if number else event, pick=pick)

    @rule(pick=picks, tool=tools, doubt=doubts, event=events, fate=fates)
    def interrupt_retry(self, pick, tool, doubt, event, fate):
        action = self._authorized(pick, tool, "250.00")
        self._attempt(action, *doubt)
        self._attempt(action, fate, before=event, pick=pick)
        self._attempt(action, "paid")

    @rule(pick=picks, tool=tools, first=fates, second=fates, claimed_again=st.booleans())
    def answer_late(self, pick, tool, first, second, claimed_again):
        """An executor is heard from only when the broker has gone on without it."""
        world, action = self.world, self._authorized(pick, tool, "250.00")
        self._attempt(action, first, "late")
        self._await_order(action)
        lease = world.claim(action) if claimed_again else None
        while world.held_reports:
            world.report(*world.held_reports.pop())
        if lease:
            world.send(lease, second)

    @rule(pick=picks, tool=tools, seconds=one_of([0, 30, 31]), fate=fates, hold=st.booleans())
    def hold_lease(self, pick, tool, seconds, fate, hold):
        """An executor sits on its lease, for a moment or until this rule comes again."""
        world, action = self.world, self._authorized(pick, tool, "250.00")
        self._await_order(action)
        world.held_leases += filter(None, [world.claim(action)])
        world.wait(seconds)
        while world.held_leases and not hold:
            world.send(world.held_leases.pop(), fate)

    @rule(pick=picks, doubt=doubts, user=people, waits=st.lists(one_of([29, 35, 1]), max_size=3))
    def settle(self, pick, doubt, user, waits):
        if not (pick % 2 and (action := self._any(pick // 2, "unknown"))):
            action = self._authorized(0, "wire", "250.00")
            self._attempt(action, *doubt)
        self.world.settle(user, action)
        for seconds in (*waits, 65):
            self.world.wait(seconds)
            self.world.settle("sam", action)

    @rule(pick=picks, tool=tools, event=events)
    def meddle_and_replay(self, pick, tool, event):
        action = self._any(pick) or self._authorized(0, tool, "250.00")
        self.world.meddle(action)
        self._attempt(action, "unreachable")
        self.world.replay(self.world.delivered[-pick:] if pick % 2 else self.world.delivered)
        self._happen(event, action, pick)
