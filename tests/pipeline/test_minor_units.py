"""What the bank gets for a currency whose decimals differ between payment APIs."""

import pytest

from sluicegate_contracts import Lease, Order
from tests.pipeline.test_payouts import rewrite
from tests.support.claims import body, payout, reaches, standing

BODY = 'body = { to = "{payee}", id = "{claim}", n = "{amount:minor}", c = "{currency}" }'


@pytest.fixture
def forints(stopped):
    main = stopped.folder / "sluicegate.toml"
    rewrite(main, '"CHF", ', '"CHF", "HUF", ')
    rewrite(main, "[connectors.payments]", "[connectors.payments]\nminor_units = { HUF = 0 }")
    rewrite(stopped.folder / "workflows/claims.toml", '"/payouts"', f'"/payouts"\n{BODY}')
    return stopped


async def test_whole_forints_are_paid_and_a_fraction_is_denied_at_once(forints):
    async with forints.running() as lone:
        ann = lone.user("ann", "agent", "system")
        denied = await payout(lone, ann, "1", currency="HUF", assessed_amount="10.50")
        assert standing(denied) == ("denied", "invalid_argument")
        assert "10.50, but its connector takes HUF with 0 decimals" in denied["explanation"]
        await payout(lone, ann, "2", currency="HUF", assessed_amount="420.00")
        sent = body(await lone.lease())
        assert (sent["id"], sent["n"], sent["c"]) == ("2", 420, "HUF")


async def test_guarantee_7_other_units_void_a_waiting_payout(forints):
    async with forints.running() as lone:
        action = await payout(lone, lone.user("ann", "agent", "system"), currency="HUF")
        order = await lone.next(Order)
    rewrite(forints.folder / "sluicegate.toml", "HUF = 0", "HUF = 2")
    async with forints.running() as lone:
        await lone.claim(order)
        await reaches(lone.user("ann", "agent"), action, "superseded", "digest_changed")
    assert lone.inbox[Lease].empty()
