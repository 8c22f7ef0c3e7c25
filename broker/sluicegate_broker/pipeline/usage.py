"""Counts the tokens that the workers report, and puts a price on them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial

from sluicegate_contracts import TokenCount
from sluicegate_contracts._messages import ModelAnswer
from sluicegate_infra import metrics

from ..broker import Broker
from ..config.usage import UsageSettings
from ..core.base import Value
from ..core.grant import thawed
from ..store import abandoned_steps, pipeline_queries, token_counts
from ..store.damage import BAD_DATA
from ..store.unit import Row, Unit

# The most that one answer can claim, for input and for output. It allows for a step's several
# calls, their retries, and text that takes more than a token for each character.
_MOST_PER_CHARACTER, _MOST_BESIDES = 10, 200_000


class ModelUsage(Value):
    """`cost` is null if the model has no price."""

    model: str
    input_tokens: int
    output_tokens: int
    estimated: bool
    cost: str | None


class Usage(Value):
    """`cost` is an exact decimal. It is null if any of the models has no price."""

    input_tokens: int
    output_tokens: int
    estimated: bool
    cost: str | None
    currency: str | None
    models: list[ModelUsage]


def _sum_of(costs: Sequence[Decimal | str | None]) -> str | None:
    if None in costs:
        return None
    whole, _, fraction = f"{sum((Decimal(each or 0) for each in costs), Decimal(0)):f}".partition(
        "."
    )
    return f"{whole}.{fraction.rstrip('0'):0<2}"


def _of_model(settings: UsageSettings, model: str, rows: Sequence[Row]) -> ModelUsage:
    priced = ((row, settings.price_of(model, row.price)) for row in rows)
    return ModelUsage(
        model=model,
        input_tokens=sum(row.input for row in rows),
        output_tokens=sum(row.output for row in rows),
        estimated=any(row.estimated for row in rows),
        cost=_sum_of([price.of(row.input, row.output) if price else None for row, price in priced]),
    )


def of(settings: UsageSettings, rows: Iterable[Row]) -> Usage:
    """Adds up rows of `task_tokens` or of `token_totals`."""
    by_model = defaultdict(list)
    for row in rows:
        by_model[row.model].append(row)
    models = [_of_model(settings, model, its) for model, its in sorted(by_model.items())]
    return Usage(
        input_tokens=sum(each.input_tokens for each in models),
        output_tokens=sum(each.output_tokens for each in models),
        estimated=any(each.estimated for each in models),
        cost=_sum_of([each.cost for each in models]) if settings.currency else None,
        currency=settings.currency,
        models=models,
    )


def _claimed(answer: object) -> TokenCount | None:
    return answer.tokens if isinstance(answer, ModelAnswer) else None


def _bounded(claimed: TokenCount, step: Row) -> TokenCount:
    most = _MOST_PER_CHARACTER * step.size + _MOST_BESIDES
    if max(claimed.input, claimed.output) <= most:
        return claimed
    cut = {"input": min(claimed.input, most), "output": min(claimed.output, most)}
    return claimed.model_copy(update=cut | {"estimated": True})


def _measure(workflow: str, count: TokenCount) -> None:
    metrics.USED_TOKENS.add(count.input, workflow=workflow, type="input")
    metrics.USED_TOKENS.add(count.output, workflow=workflow, type="output")


async def count(
    broker: Broker,
    unit: Unit,
    answered: Iterable[tuple[object, Row]],
    tasks: Mapping[str, Row] | None = None,
) -> None:
    """For answers with the steps that they use up. `tasks` are theirs, if they have been read."""
    claims = [
        (_bounded(claimed, step), step)
        for answer, step in answered
        if step.stage in abandoned_steps.MODEL_STAGES and (claimed := _claimed(answer))
    ]
    if tasks is None:
        ids = (step.subject for _, step in claims if step.stage != "embed")
        tasks = await pipeline_queries.load_tasks(unit, ids)
    for used, step in claims:
        task, workflow = tasks.get(step.subject), ""
        # A task fails also because its row is damaged.
        with suppress(*BAD_DATA):
            workflow = thawed(task.frozen_grant).workflow if task else ""
        price = broker.config.usage.price_to_store(used.model)
        token_counts.add(unit, step.account, task.id if task else None, workflow, used, price)
        unit.after_commit.append(partial(_measure, workflow, used))


def with_tokens(answers: Iterable[object]) -> list[ModelAnswer]:
    return [each for each in answers if isinstance(each, ModelAnswer) and each.tokens]


async def count_late(broker: Broker, unit: Unit, answers: Iterable[object]) -> None:
    """For answers that find no open step, as after a cancellation. The models have still run."""
    late = {answer.step_id: answer for answer in with_tokens(answers)}
    steps = await abandoned_steps.take(unit, late)
    await count(broker, unit, ((late[step.step_id], step) for step in steps))
