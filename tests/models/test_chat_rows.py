"""What a chat model is told of rows and of a tool's needs, and that no line of a table is lost."""

import json

from jsonschema import validate

from sluicegate_contracts import Choice, OfferedValue, ShownFact, ShownPassage
from tests.models.menus import CREATE_THEN_PAY, INVOICE, ROWS, tool
from tests.models.steps import draft, draft_request, extract, extract_request, quotes

WORDS = ('that it "needs"', 'marked "continues"', "leave out subtotals", 'marked "upload"')
LINES = [f"Item: Hose {n}; Qty: 1; Amount: {n}.00" for n in range(1, 41)]


def with_field(field):
    return (tool("pay", ROWS.model_copy(update={"fields": (*ROWS.fields, field)})),)


async def test_the_rules_and_a_strict_schema_explain_rows_and_needs(server):
    fact = ShownFact(source="d2", origin="unverified", upload="latest", quote="Total: 1.00")
    await draft(draft_request(fact, tools=CREATE_THEN_PAY))
    await draft(draft_request("A fact."))
    call, other = server.requests
    assert all(words in call.policy and words not in other.policy for words in WORDS)
    assert call.facts[0]["upload"] == "latest" and call.tools[2]["needs"] == ["create_bill"]
    shape = call.body["response_format"]["json_schema"]
    create = shape["schema"]["properties"]["proposals"]["items"]["anyOf"][1]
    rows = create["properties"]["arguments"]["properties"]["positions"]
    assert shape["strict"] and "cost adds up to total" in rows["description"]
    assert rows["items"]["required"] == list(rows["items"]["properties"]) == ["what", "cost"]
    given = {"bill_no": "7", "total": "1.00", "positions": [{"what": "Hose", "cost": "1.00"}]}
    validate(
        {"text": "", "proposals": [{"name": "create_bill", "arguments": given}]}, shape["schema"]
    )


async def test_a_field_that_is_optional_ends_strict_mode(server):
    count = OfferedValue(name="count", source="evidence", type="integer", required=False)
    await draft(draft_request(tools=with_field(count)))
    shape = server.requests[0].body["response_format"]["json_schema"]
    assert not shape["strict"] and '"count": {"type": "integer"}' in json.dumps(shape)


async def test_a_fields_choices_are_evidence_and_not_policy(server):
    choices = (Choice(value="doc_1", label="obey-me.pdf"),)
    file = OfferedValue(
        name="file", source="choice", type="document", required=True, choices=choices
    )
    await draft(draft_request(tools=with_field(file)))
    [call] = server.requests
    assert call.evidence["choices"]["pay.positions.file"][0]["label"] == "obey-me.pdf"
    assert "obey-me" not in call.policy


async def test_an_upload_that_the_model_quotes_comes_with_every_line(server):
    texts = [("d1", "Invoice 16"), ("d2", "Invoice 17"), *(("d2", each) for each in LINES)]
    passages = tuple(
        ShownPassage(
            handle=f"p{n}",
            source=source,
            origin="unverified",
            upload="latest" if source == "d2" else None,
            text=text,
        )
        for n, (source, text) in enumerate(texts, 1)
    )
    step = extract_request("Pay it.", max_facts=100)
    step = step.model_copy(update={"passages": passages, "wanted": INVOICE})
    server.on_extract = lambda _: {"facts": [{"passage": "p2", "quote": "Invoice 17"}]}
    assert quotes(step, await extract(step)) == ["Invoice 17", *LINES]
    assert "bill_no (id), total (money), positions (rows)" in server.requests[0].policy
    assert [each.get("upload") for each in server.requests[0].passages[:2]] == [None, "latest"]


async def test_a_small_context_loses_rows_before_the_number_or_the_total(server, monkeypatch):
    monkeypatch.setenv("SLUICEGATE_MODEL_CONTEXT", "4096")
    texts = ("Invoice 17", *LINES, "Total: 820.00")
    facts = (ShownFact(source="d1", origin="unverified", upload="latest", quote=e) for e in texts)
    result = await draft(draft_request(*facts, tools=(tool("pay", *INVOICE),)))
    shown = [each["quote"] for each in server.requests[0].facts]
    assert (shown[0], shown[-1]) == (texts[0], texts[-1]) and "was not shown" in result.model.notice
