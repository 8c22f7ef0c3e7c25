"""How tokens and their cost look in a terminal."""

from collections.abc import Iterable

from .._client.connection import Json
from .output import Terminal


def _tokens(used: Json, *kinds: str) -> str:
    return f"{'about ' * used['estimated']}{sum(used[f'{kind}_tokens'] for kind in kinds):,}"


def _cost(used: Json, currency: str | None) -> str:
    return "no price" if used["cost"] is None else f"{used['cost']} {currency}"


def of_task(out: Terminal, used: Json) -> None:
    for position, each in enumerate(used["models"]):
        counted = f"{_tokens(each, 'input')} in, {_tokens(each, 'output')} out"
        line = f"{each['model']}: {counted}, {_cost(each, used['currency'])}"
        out.field("" if position else "tokens", line)
    if len(used["models"]) > 1 and used["cost"] is not None:
        out.field("cost", _cost(used, used["currency"]))


def totals(out: Terminal, found: Json, by_day: bool) -> None:
    currency = found["usage"]["currency"]

    def table(heading: str, rows: Iterable[tuple[str, Json]]) -> None:
        out.blank()
        out.table(
            (heading, "input tokens", "output tokens", "cost"),
            [(n, _tokens(u, "input"), _tokens(u, "output"), _cost(u, currency)) for n, u in rows],
        )

    def workflows(of: Json, prefix: str = "") -> list[tuple[str, Json]]:
        return [(prefix + (e["workflow"] or "(documents)"), e["usage"]) for e in of["workflows"]]

    out.line(f"Usage from {found['since']} to {found['through']}, in UTC", "bold")
    if not found["workflows"]:
        out.say("No model server was called.")
    else:
        table("workflow", [*workflows(found), ("(all)", found["usage"])])
        table("model", ((each["model"], each) for each in found["usage"]["models"]))
        if by_day:
            table("day", (row for d in found["days"] for row in workflows(d, f"{d['day']} ")))
    if cap := found["daily_cap"]:
        out.blank()
        if cap["tokens"]:
            used = _tokens(found["today"], "input", "output")
            out.say(f"The daily cap is {cap['tokens']:,} tokens. Used today: {used}.")
        if cap["cost"]:
            used = _cost(found["today"], currency)
            out.say(f"The daily cap is {cap['cost']} {currency}. Used today: {used}.")
    if found["refusal"]:
        out.say(found["refusal"]["detail"], "red")
