"""What the retrieval tests share."""

from sluicegate_contracts import ExtractRequest

PUBLIC = {"publish": "true", "audience": "public"}


async def shown(lone, api, record=None, instruction="refund", **more):
    """Start a task, and give the passages that the extractor is sent."""
    await api.start(record, instruction, **more)
    return [passage.text for passage in (await lone.next(ExtractRequest)).passages]


async def admission(lone, task):
    return dict(await lone.ledger(task["id"]))["task.admitted"]
