"""A currency whose decimals differ between payment APIs is sent only as its connector says."""

import pytest

from sluicegate_broker.config.folder import Files
from sluicegate_broker.connectors import Unsendable
from sluicegate_broker.connectors.minor_units import DISPUTED
from tests.connectors.making import BASE, connector, request, tool

BODY = 'body = { n = ["{amount:minor}"], c = "{currency}" }'
PAY = tool(f'method = "POST", path = "/pay", {BODY}', "amount currency")
BOUND = 'source = "bound", value = "record.currency"'
ALL = ", ".join(sorted(DISPUTED))


def with_units(units):
    return connector(f'url = "{BASE}"\nminor_units = {{ {units} }}')


def faults(folder, one_of="", currency=BOUND, units="", place=BODY):
    place += "" if place.startswith("path") else ', path = "/pay"'
    (folder / "workflows").mkdir()
    (folder / "policy.cedar").write_text("")
    (folder / "sluicegate.toml").write_text(
        f"""
        [records.order.fields]
        currency = {{ type = "currency", one_of = [{one_of}] }}
        [connectors.shop]
        type = "http"
        minor_units = {{ {units} }}
        """
    )
    (folder / "workflows/refunds.toml").write_text(
        f"""
        record = "order"
        visible_fields = ["currency"]
        [tools.refund]
        description = ""
        connector = "shop"
        audience = "staff"
        arguments.amount = {{ source = "evidence", type = "money" }}
        arguments.currency = {{ type = "currency", {currency} }}
        request = {{ method = "POST", idempotent = true, {place} }}
        """
    )
    return [str(fault) for fault in Files(folder).faults]


@pytest.mark.parametrize(
    ("units", "amount", "currency", "sent"),
    [
        ("HUF = 0", "4500.00", "HUF", 4_500),
        ("HUF = 2", "4500.50", "HUF", 450_050),
        ("ISK = 2", "500", "ISK", 50_000),
        ("KWD = 2", "1.250", "KWD", 125),
        ("HUF = 0", "19.90", "EUR", 1_990),
    ],
)
def test_an_amount_is_sent_in_the_connectors_units(units, amount, currency, sent):
    made = request(with_units(units), PAY, {"amount": amount, "currency": currency})
    assert made.body.decode() == f'{{"n":[{sent}],"c":"{currency}"}}'


def test_a_status_check_asks_in_the_same_units():
    status = 'status = { path = "/s/{_key}", query = { n = "{amount:minor}" } }'
    asking = tool(f'method = "POST", path = "/p", idempotent = true, {status}', "amount currency")
    values = {"amount": "45.00", "currency": "HUF"}
    assert request(with_units("HUF = 0"), asking, values, status_check=True).url.endswith("?n=45")


@pytest.mark.parametrize(
    ("units", "why"), [("HUF = 0", "more decimals"), ("ISK = 2", "decimals of HUF")]
)
def test_an_amount_is_never_rounded_or_guessed(units, why):
    with pytest.raises(Unsendable, match=why):
        request(with_units(units), PAY, {"amount": "10.50", "currency": "HUF"})


def test_the_units_are_under_the_revision_which_is_the_released_one_without_them():
    tables = ["", "HUF = 0", "HUF = 2", "HUF = 0, ISK = 2", "ISK = 2, HUF = 0"]
    revisions = [with_units(each).revision("acme") for each in tables]
    assert len(set(revisions)) == 4
    assert revisions[3] == revisions[4]
    assert revisions[0] == connector().revision("acme") == "b0c83a1414c0ab1c"


@pytest.mark.parametrize(
    ("setup", "named"),
    [
        ({}, ALL),
        ({"one_of": '"EUR", "HUF", "ISK"'}, "HUF, ISK"),
        ({"one_of": '"EUR", "HUF", "ISK"', "units": "HUF = 0"}, "ISK"),
        ({"one_of": '"EUR"', "currency": 'source = "choice", values = ["CLP", "USD"]'}, "CLP"),
        (
            {
                "one_of": '"COP"',
                "currency": 'source = "choice", values = ["CVE"], fields = ["record.currency"]',
            },
            "COP, CVE",
        ),
        ({"one_of": '"EUR"', "currency": 'source = "choice", roles = ["agent"]'}, ALL),
        ({"one_of": '"EUR"', "currency": 'source = "bound", value = "record._id"'}, ALL),
        (
            {"one_of": '"EUR"', "currency": 'source = "bound", value = "request", roles = ["a"]'},
            ALL,
        ),
        *(
            ({"one_of": '"HUF"', "place": place}, "HUF")
            for place in (
                'path = "/pay/{amount:minor}"',
                'query = { n = "{amount:minor}" }',
                'headers = { X-Amount = "is {amount:minor}" }',
                'status = { path = "/s/{_key}/{amount:minor}" }',
                'status = { path = "/s/{_key}", query = { n = "{amount:minor}" } }',
            )
        ),
    ],
)
def test_a_tool_that_could_send_a_disputed_currency_does_not_load(tmp_path, setup, named):
    (fault,) = faults(tmp_path, **setup)
    assert f"could send {named}, whose" in fault
    assert f"minor_units = {{ {named[:3]} = N" in fault
    assert "[connectors.shop]" in fault


@pytest.mark.parametrize(
    "setup",
    [
        {"one_of": '"EUR", "JPY", "KWD"'},
        {"one_of": '"EUR", "HUF"', "units": "HUF = 2"},
        {"units": ", ".join(f"{code} = 2" for code in DISPUTED)},
        {"currency": 'source = "choice", values = ["EUR"], roles = ["agent"]'},
        {"place": 'body = { n = "{amount:number}", c = "{currency}", x = "{{amount:minor}}" }'},
    ],
)
def test_a_tool_that_leaves_no_doubt_loads(tmp_path, setup):
    assert faults(tmp_path, **setup) == []


@pytest.mark.parametrize("units", ["huf = 0", "HFU = 0", "HUF = 100", "HUF = -1", 'HUF = "0"'])
def test_a_mistyped_table_is_refused(tmp_path, units):
    (fault,) = faults(tmp_path, units=units)
    assert "minor_units" in fault
