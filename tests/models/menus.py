"""Tools for a claim, for notes and for an invoice, as the broker would offer them."""

from sluicegate_contracts import Choice, OfferedArgument, OfferedTool, OfferedValue, ShownField


def tool(name: str, *arguments: OfferedArgument, lookup: bool = False) -> OfferedTool:
    record = OfferedArgument(name="record", source="bound", type="line", required=False)
    return OfferedTool(name=name, description="", arguments=(record, *arguments), lookup=lookup)


def choice(name: str, *values: str) -> OfferedArgument:
    choices = tuple(Choice(value=value) for value in values)
    return OfferedArgument(name=name, source="choice", type="id", required=True, choices=choices)


def notes(*values: str) -> tuple[OfferedTool, ...]:
    return (tool("read_note", choice("id", *values), lookup=True),)


AMOUNT = OfferedArgument(
    name="amount", source="evidence", type="money", required=True, equals="assessed_amount"
)
REASON = OfferedArgument(name="reason", source="text", type="text", required=True)
CLAIM_TOOLS = (
    tool("pay_claim", AMOUNT),
    tool("approve_claim"),
    tool("deny_claim", REASON),
    tool("email_claimant", REASON),
    tool("read_history", lookup=True),
)
CLAIM = tuple(
    ShownField(name=name, value=value, origin="approved")
    for name, value in (
        ("assessed_amount", "420.00"),
        ("currency", "EUR"),
        ("fraud_review", "clear"),
        ("status", "open"),
    )
)


def quoted(name: str, type_: str) -> OfferedArgument:
    return OfferedArgument(name=name, source="evidence", type=type_, required=True)


ROWS = OfferedArgument(
    name="positions",
    source="rows",
    type="rows",
    required=True,
    fields=(
        OfferedValue(name="order", source="bound", type="line", required=False),
        OfferedValue(name="what", source="text", type="line", required=True),
        OfferedValue(name="cost", source="evidence", type="money", required=True),
    ),
    sums_to="total",
    sum_of="cost",
)
INVOICE = (quoted("bill_no", "id"), quoted("total", "money"), ROWS)
CREATE_THEN_PAY = (
    tool("deliveries", lookup=True),
    tool("create_bill", *INVOICE).model_copy(update={"continues": True, "needs": ("deliveries",)}),
    tool("release_funds").model_copy(update={"needs": ("create_bill",)}),
)
