"""An invoice for the starter's order PO-1, on which goods for 833.00 EUR have been received."""

from decimal import Decimal

IBAN = "DE89370400440532013000"
ORDER = {
    "supplier": "Paper Works",
    "supplier_iban": IBAN,
    "total": "1000.00",
    "currency": "EUR",
    "status": "open",
}
_GOODS = ("Copy paper, white", "Toner", 'Lever arch files with a "wide" spine & tabs', "Staples")
ROWS = [
    {"description": f"{_GOODS[at % 4]} {chr(65 + at // 4)}", "amount": f"{at + 2}.50"}
    for at in range(40)
]


def total(rows):
    return str(sum(Decimal(row["amount"]) for row in rows))


def invoice(rows=ROWS, number="INV-2041"):
    lines = "".join(f"{row['description']}   {row['amount']} EUR\n" for row in rows)
    return f"Invoice\n\nInvoice number: {number}\n\n{lines}\nTotal due: {total(rows)} EUR\n"
