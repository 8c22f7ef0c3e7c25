"""Further model-written layouts that the default engine was tuned on."""

from decimal import Decimal

from .bills import Bill, percent
from .markup import Layout, beside, footer, items, page, pairs, row, sums

_SELLER = "<b>Marlow &amp; Finch</b><br>Unit 9, Canal Park<br>accounts@marlow.example"
_BUYER = "Example Works<br>Attn: Purchasing<br>12 Mill Lane"
_FIRMA = "<b>Brandt &amp; Söhne KG</b><br>Am Kanal 9<br>28195 Bremen"
_KUNDE = "Firma<br>Beispiel AG<br>Mühlenweg 12"
_ENGLISH = ("Credit Note", "Overdue Notice", "Pro-Forma", "Sales Quote", "Dispatch Note")
_GERMAN = ("Rechnungskorrektur", "Letzte Mahnung", "Proformarechnung", "Angebot", "Lieferschein")


def _rows(b: Bill) -> list[tuple[object, ...]]:
    return [(i.name, i.count, b.figure(i.price), b.figure(i.amount)) for i in b.items]


def _spreadsheet(b: Bill, title: str) -> str:
    facts = [("DATE", "3/12/2026"), ("INVOICE NO.", b.number), ("CUSTOMER ID", "204")]
    terms = ("SALESPERSON", "P.O. NUMBER", "SHIPPED VIA", "TERMS")
    totals = sums(b, "SUBTOTAL", "DISCOUNT", "S &amp; H", "SALES TAX", "TOTAL DUE")
    totals.insert(-2, ("TAX RATE", b.tax_rate))
    rows = [(count, name, *prices) for name, count, *prices in _rows(b)]
    return page(
        beside(_SELLER, f"<h1 style='color:#888'>{title.upper()}</h1>{pairs(facts)}")
        + f"<p>TO:<br>{_BUYER}</p>"
        + items(terms, [("J. Ortiz", "77120", "Ground", "Due on receipt")], 4)
        + items(("QUANTITY", "DESCRIPTION", "UNIT PRICE", "TOTAL"), rows, 2, footer(totals, 4))
        + "<p>Make all checks payable to Marlow &amp; Finch.</p>",
        "grid",
    )


def _cloud(b: Bill, title: str) -> str:
    facts = [("Invoice Date", "12 Mar 2026"), ("Terms", "Net 30"), ("P.O.#", "77120")]
    totals = sums(b, "Sub Total", "Discount(5%)", "Shipping charge", "VAT ({})", "Total")
    due = ("Balance Due", b.money(b.total))
    corner = f"<h1>{title}</h1># {b.number}<p>{due[0]}<br><b>{due[1]}</b></p>"
    rows = [(n, *each) for n, each in enumerate(_rows(b), 1)]
    return page(
        beside(_SELLER, f"<div align=right>{corner}</div>")
        + beside(f"Bill To<br>{_BUYER}", pairs(facts))
        + items(("#", "Item &amp; Description", "Qty", "Rate", "Amount"), rows, 2)
        + pairs([*totals, due], right=True),
        "rows",
    )


def _shop(b: Bill, title: str) -> str:
    totals = sums(b, "Items subtotal", "Coupon", "Postage &amp; packing", "VAT", "Order total")
    rows = [(i.name, f"x {i.count}", b.money(i.amount)) for i in b.items]
    return page(
        f"<h2>Marlow &amp; Finch</h2><h1>{title} #{b.number}</h1>"
        "<p>Order 206-5512 placed on 9 March 2026</p>"
        + beside(f"<b>Billing address</b><br>{_BUYER}", f"<b>Delivery address</b><br>{_BUYER}")
        + items(("Product", "Quantity", "Price"), rows, 1, footer(totals, 3))
        + "<p>Payment method: bank transfer within 14 days.</p>",
        "zebra",
        "9pt DejaVu Sans",
    )


def _consultant(b: Bill, title: str) -> str:
    rows = [(f"0{n % 9 + 1}/03/2026", *each) for n, each in enumerate(_rows(b))]
    totals = sums(b, "Fees", "Goodwill reduction", "Expenses", "VAT at {}", "Total now due")
    return page(
        f"<p align=center>{_SELLER}</p><hr><p>{_BUYER}</p>"
        f"<p>Our ref: MF/204<br>Invoice number {b.number}<br>12th March 2026</p>"
        f"<h3 align=center><u>{title.upper()}</u></h3>"
        + items(("Date", "Work done", "Hours", "Rate", "Value"), rows, 2)
        + pairs(totals, right=True)
        + "<p>This account is to be paid within 30 days. Registered in England no. 01234567.</p>",
        font="11pt Liberation Serif",
    )


def _pages(b: Bill, title: str) -> str:
    """Each page repeats the heading, and carries its sum over to the next."""
    totals = sums(b, "Goods total", "Trade discount", "Delivery", "VAT {}", "Total to pay")
    head, sheets, rows = ("Description", "Qty", "Each", "Net"), [], _rows(b)
    for at in range(0, len(rows), 12):
        so_far = sum((each.amount for each in b.items[: at + 12]), Decimal(0))
        foot = [("Carried forward", b.money(so_far))] if rows[at + 12 :] else totals
        sheets.append(
            beside(_SELLER, f"<b>{title}</b><br>No: {b.number}<br>Page {at // 12 + 1}")
            + items(head, rows[at : at + 12], 1, footer(foot, 4))
        )
    return page("<div style='break-after:page'></div>".join(sheets), "rows")


def _buchhaltung(b: Bill, title: str) -> str:
    facts = [("Rechnungsnr.:", b.number), ("Kundennr.:", "10204"), ("Datum:", "12.03.2026")]
    totals = sums(b, "Zwischensumme (netto)", "Rabatt", "Versand", "USt. {}", "Gesamtbetrag")
    rows = [(n, name, count, "Stück", *p) for n, (name, count, *p) in enumerate(_rows(b), 1)]
    head = ("Pos.", "Bezeichnung", "Menge", "Einheit", "Einzel €", "Gesamt €")
    return page(
        beside(_KUNDE, _FIRMA)
        + beside(f"<h1>{title}</h1>", pairs(facts))
        + "<p>Unsere Lieferungen und Leistungen stellen wir Ihnen wie folgt in Rechnung.</p>"
        + items(head, rows, 2, footer(totals, 6))
        + f"<p>Bitte überweisen Sie {b.money(b.total)} bis zum 11.04.2026.</p>",
        "grid",
    )


def _grosshandel(b: Bill, title: str) -> str:
    totals = sums(b, "Summe Positionen", "Rabatt", "Frachtkosten", "MwSt {}", "Endsumme")
    head = ("Nummer", "Datum", "Kunde", "Auftrag")
    rows = [(f"{(n + 1) * 10:04}", *each, "1") for n, each in enumerate(_rows(b))]
    return page(
        f"<p>{_FIRMA}</p>"
        + beside(
            _KUNDE,
            f"<h2>{title.upper()}</h2><table>{row(head, 4, 'th')}"
            f"{row((b.number, '12.03.26', '10204', '88120'), 4)}</table>",
        )
        + items(("Pos", "Material", "Menge", "Preis", "Nettowert", "St"), rows, 2)
        + pairs(totals, right=True)
        + f"<p>14 Tage 2 % Skonto = {b.money(b.total - percent(b.total, 2))}, 30 Tage netto</p>",
        font="9pt Liberation Mono",
    )


def _brief(b: Bill, title: str) -> str:
    rows = [(f"{i.count} \u00d7 {i.name} à {b.money(i.price)}", b.money(i.amount)) for i in b.items]
    totals = sums(b, "Nettobetrag", "Nachlass", "Spesen", "+ {} MwSt.", "<b>Total</b>")
    return page(
        f"<p align=right>{_FIRMA}</p><p>{_KUNDE}</p><p><b>{title}: {b.number}</b></p>"
        "<p>Sehr geehrte Damen und Herren,</p><p>für Ihren Auftrag berechnen wir:</p>"
        + pairs([*rows, *totals])
        + "<p>Zahlbar innert 30 Tagen.</p><p>Freundliche Grüsse</p>",
        font="11pt Liberation Serif",
    )


def _artisan(b: Bill, title: str) -> str:
    totals = sums(b, "Total HT", "Remise", "Port", "Total TVA {}", "Total TTC")
    rows = [(name, n, each, b.tax_rate, amount) for name, n, each, amount in _rows(b)]
    return page(
        beside("<b>Menuiserie Roux</b><br>9 rue du Canal", f"<h2>{title}</h2>N° : {b.number}")
        + "<p>Client : Exemple SA<br>Échéance : 11/04/2026</p>"
        + items(("Description", "Qté", "Prix HT", "TVA", "Montant HT"), rows, 1)
        + items([label for label, _ in totals], [[value for _, value in totals]], 0),
        "zebra",
    )


LAYOUTS = {
    "spreadsheet": Layout(("US",), "Invoice", _ENGLISH, _spreadsheet),
    "cloud": Layout(("GB", "US"), "Invoice", _ENGLISH, _cloud),
    "shop": Layout(("GB", "IE"), "Invoice", _ENGLISH, _shop),
    "consultant": Layout(("GB", "IE"), "Invoice", _ENGLISH, _consultant),
    "pages": Layout(("GB",), "Invoice", _ENGLISH, _pages),
    "buchhaltung": Layout(("DE",), "Rechnung", _GERMAN, _buchhaltung),
    "grosshandel": Layout(("DE",), "Rechnung", _GERMAN, _grosshandel),
    "brief": Layout(("CH", "DE"), "Rechnung", _GERMAN, _brief),
    "artisan": Layout(("FR",), "Facture", ("Avoir", "Devis", "Bon de livraison"), _artisan),
}
