"""A sink answers as the tool expects of its real endpoint."""

from sluicegate._embedded.stand_in import success
from sluicegate_broker.core.workflow import Tool

BOOK = Tool.model_validate(
    {
        "description": "Book it.",
        "connector": "erp",
        "audience": "staff",
        "continues": True,
        "arguments": {"order": {"source": "bound", "value": "record._id"}},
        "result": {
            "booking": {"path": "data.number", "type": "id"},
            "fee": {"path": "data.fee", "type": "money"},
        },
        "request": {
            "method": "POST",
            "path": "/orders/{order}/bookings",
            "reference": "data.id",
            "done_when": {"path": "meta.state", "values": ["booked", "queued"]},
        },
    }
)


def test_the_answer_passes_done_when_and_makes_up_nothing_but_an_id():
    assert success([BOOK], "POST", "/orders/7/bookings", "a1") == {
        "id": "a1",
        "data": {"id": "a1", "number": "a1"},
        "meta": {"state": "booked"},
    }


def test_another_tools_request_gets_only_its_id():
    assert success([BOOK], "POST", "/payouts", "a1") == {"id": "a1"}
    assert success([BOOK], "PUT", "/orders/7/bookings", "a1") == {"id": "a1"}
