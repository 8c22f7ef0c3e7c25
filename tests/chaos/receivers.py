"""The bank and the mail server of a chaos run. Both misbehave at random, and miss nothing."""

import asyncio
import random
import re
import time
from collections import Counter

from tests.chaos.judge import Arrival
from tests.chaos.model import HISTORY
from tests.support.mail_server import DROP, MailServer
from tests.support.payment_server import Fault, PaymentServer

TIMEOUT_SECONDS = 3
_BANK_FAULT_RATE = 0.15
_MAIL_FAULT_RATE = 0.04


def _set_after(seconds):
    event = asyncio.Event()
    asyncio.get_running_loop().call_later(seconds, event.set)
    return event


class UnreliableBank(PaymentServer):
    """Only /payouts honours an idempotency key. GET /cheques/ACTION says whether one was sent."""

    def __init__(self, token, seed, jobs):
        super().__init__(token)
        self.arrivals = []
        self.taken = []
        self.misbehaved = Counter()
        self._chance = random.Random(f"bank {seed}")
        self._refused = {job.id for job in jobs if job.kind.refused}
        self.pages = {f"/claims/{job.id}/history": HISTORY for job in jobs}

    def honours_key(self, request):
        return request.path == "/payouts"

    def fault_for(self, request):
        if request.method != "GET":
            self.arrivals.append(self._arrival(request))
        chance = self._chance
        if chance.random() >= _BANK_FAULT_RATE:
            if self._is_refused(request):
                return Fault(422, body="The payee's account is closed.")
            return Fault(effect=True, hold=_set_after(chance.uniform(0, 0.8)))
        faults = {
            "503": Fault(503, headers={"Retry-After": "2"}),
            "500 after the effect": Fault(500, effect=True),
            "dropped": Fault(drop=True),
            "dropped after the effect": Fault(drop=True, effect=True),
            "dropped before a late effect": Fault(drop=True),
            "hung": Fault(hold=asyncio.Event()),
            "hung after the effect": Fault(hold=asyncio.Event(), effect=True),
        }
        if request.method == "GET" or self.honours_key(request):
            faults["429"] = Fault(429, headers={"Retry-After": "1"})
        if self.honours_key(request):
            faults["409"] = Fault(409, effect=True)
        name = chance.choice(list(faults))
        self.misbehaved[name] += 1
        if name == "dropped before a late effect":
            # Catches a status check that is believed too early.
            delay = chance.uniform(0, TIMEOUT_SECONDS)
            asyncio.get_running_loop().call_later(delay, self.serve, request)
        return faults[name]

    def serve(self, request):
        if self._is_refused(request):
            return None
        before = len(self.effects)
        answer = super().serve(request)
        if len(self.effects) > before:
            effect = self._arrival(request, reference=f"pay_{len(self.effects)}")
            self.taken.append(effect)
            self.pages[f"{request.path}/{effect.action}"] = answer.text
        return answer

    def _is_refused(self, request):
        return (request.json or {}).get("claim") in self._refused

    def _arrival(self, request, reference=None):
        action = request.headers.get("X-Action")
        return Arrival(request.path, action, request.json, time.monotonic(), request.key, reference)


class _Latency:
    def __init__(self, chance):
        self._chance = chance

    async def wait(self):
        await asyncio.sleep(self._chance.uniform(0, 0.8))


class UnreliableMailServer(MailServer):
    def __init__(self, username, password, seed, jobs):
        super().__init__(username=username, password=password)
        self.misbehaved = Counter()
        self._chance = random.Random(f"mail {seed}")
        self.hold = _Latency(self._chance)
        self.faults = {
            f"RCPT {job.address}": "550 No such user" for job in jobs if job.kind.refused
        }

    def fault_at(self, point, address=""):
        if self._chance.random() >= _MAIL_FAULT_RATE:
            return super().fault_at(point, address)
        fault = self._chance.choice([DROP, "451 Try again later"])
        self.misbehaved[f"{point} {fault}"] += 1
        return fault

    # No property, since aiosmtpd reads every attribute of its handler at each connection.
    def taken(self):
        return [self._arrival(mail) for mail in self.received]

    def _arrival(self, mail):
        action = re.search(r"act_[0-9a-f]{32}", mail.message["Message-ID"])
        to, subject = ", ".join(mail.recipients), str(mail.message["Subject"])
        values = {"to": to, "subject": subject, "body": mail.text.strip()}
        return Arrival("mail", action and action[0], values, mail.at)
