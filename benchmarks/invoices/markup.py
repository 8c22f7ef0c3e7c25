"""The pieces of HTML that the layouts share."""

from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

from .bills import Bill

_RULES = {
    "none": "",
    "grid": "table.items td,table.items th{border:1px solid #555}",
    "rows": "table.items td,table.items th{border-bottom:1px solid #999}",
    "zebra": "table.items tr:nth-child(even){background:#eee}table.items th{background:#cde}",
}


class Layout(NamedTuple):
    """`write` takes the document's title. `others` are the titles of what is not an invoice."""

    countries: tuple[str, ...]
    title: str
    others: tuple[str, ...]
    write: Callable[[Bill, str], str]


def page(body: str, rules: str = "none", font: str = "10pt Liberation Sans") -> str:
    return (
        f"<meta charset=utf-8><style>body,table{{font:{font}}}table{{border-collapse:collapse}}"
        "td,th{padding:3px 8px;text-align:left;vertical-align:top}tr{break-inside:avoid}"
        ".r{text-align:right;white-space:nowrap}table.items{width:100%;margin:18px 0}"
        f"{_RULES[rules]}</style>{body}"
    )


def row(cells: Iterable[object], left: int = 1, tag: str = "td") -> str:
    """The first `left` cells are set to the left, and the others to the right."""
    shown = (f"<{tag}{' class=r' * (n >= left)}>{each}</{tag}>" for n, each in enumerate(cells))
    return f"<tr>{''.join(shown)}</tr>"


def items(head: Sequence[str], rows: Iterable[Iterable[object]], left: int, foot: str = "") -> str:
    body = "".join(row(each, left) for each in rows)
    return f"<table class=items><thead>{row(head, left, 'th')}</thead>{body}{foot}</table>"


def pairs(rows: Iterable[Iterable[object]], right: bool = False) -> str:
    place = "margin-left:auto" if right else ""
    return f'<table style="{place}">{"".join(row(each) for each in rows)}</table>'


def beside(*blocks: str) -> str:
    inner = "".join(f"<div>{each}</div>" for each in blocks)
    return f'<div style="display:flex;justify-content:space-between;margin:14px 0">{inner}</div>'


def sums(bill: Bill, *labels: str) -> list[tuple[str, str]]:
    """The labels are for the goods, a discount, shipping, the tax and the total."""
    amounts = (bill.goods, bill.discount, bill.shipping, bill.tax, bill.total)
    signs = ("", "-", "", "", "")
    return [
        (label.format(bill.tax_rate), sign + bill.money(amount))
        for label, sign, amount in zip(labels, signs, amounts, strict=True)
        if amount != Decimal(0)
    ]


def footer(rows: Iterable[tuple[str, str]], columns: int) -> str:
    """Sums as the last rows of the table of items."""
    return "".join(
        f"<tr><td class=r colspan={columns - 1}><b>{label}</b></td><td class=r>{value}</td></tr>"
        for label, value in rows
    )
