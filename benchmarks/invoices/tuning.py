"""The model-written layouts that the default engine was tuned on."""

from .bills import Bill, percent
from .markup import Layout, beside, footer, items, page, pairs, sums

_FROM = "<b>Harbour Supplies Ltd</b><br>4 Quay Street<br>Bristol BS1 4DJ"
_TO = "<b>Bill to</b><br>Example Works<br>12 Mill Lane<br>Leeds LS1 2AB"
_VON = "<b>Nordwerk GmbH</b><br>Hafenstraße 4<br>20457 Hamburg"
_AN = "Beispiel AG<br>Einkauf<br>Mühlenweg 12<br>50667 Köln"
_ENGLISH = ("Credit note", "Payment reminder", "Pro forma invoice", "Quotation", "Delivery note")
_GERMAN = ("Gutschrift", "Zahlungserinnerung", "Proforma-Rechnung", "Angebot", "Lieferschein")


def _plain_rows(b: Bill) -> list[tuple[object, ...]]:
    return [(i.name, i.count, b.figure(i.price), b.figure(i.amount)) for i in b.items]


def _numbered_rows(b: Bill) -> list[tuple[object, ...]]:
    return [(n, *each) for n, each in enumerate(_plain_rows(b), 1)]


def _classic(b: Bill, title: str) -> str:
    facts = [("Invoice No:", b.number), ("Date:", "12/03/2026"), ("Your order:", "PO-77120")]
    totals = sums(b, "Subtotal", "Discount", "Shipping", "VAT {}", "Total")
    return page(
        beside(_FROM, f"<h1>{title.upper()}</h1>")
        + beside(_TO, pairs(facts))
        + items(("Description", "Qty", "Unit price", "Amount"), _plain_rows(b), 1)
        + pairs(totals, right=True)
        + "<p>Payment is due within 30 days. VAT registration no. GB 123 4567 89</p>",
        "rows",
    )


def _online(b: Bill, title: str) -> str:
    facts = [("Invoice number", b.number), ("Date of issue", "March 12, 2026")]
    rows = [(i.name, i.count, b.money(i.price), b.money(i.amount)) for i in b.items]
    totals = sums(b, "Subtotal", "Discount (5% off)", "Delivery", "Tax ({})", "Total")
    return page(
        f"<h1>{title}</h1>{pairs(facts)}{beside(_FROM, _TO)}"
        f"<h2>{b.money(b.total)} due April 11, 2026</h2>"
        + items(("Description", "Qty", "Unit price", "Amount"), rows, 1)
        + pairs([*totals, ("<b>Amount due</b>", b.money(b.total))], right=True)
    )


def _ledger(b: Bill, title: str) -> str:
    head = ("Account no.", "Invoice #", "Date", "Delivery note", "Terms")
    totals = sums(b, "Total goods", "Less discount", "Carriage", "Total VAT", "Invoice total")
    return page(
        f"<p>{_FROM}</p><h2 align=center>{title}</h2><p>{_TO}</p>"
        + items(head, [("C-20418", b.number, "2026-03-12", "DN-5521", "Net 30")], 5)
        + items(("Line", "Item", "Qty", "Price", "Total"), _numbered_rows(b), 2, footer(totals, 5)),
        "grid",
        "9pt DejaVu Sans",
    )


def _letter(b: Bill, title: str) -> str:
    rows = [(f"{i.count} x {i.name}", b.money(i.amount)) for i in b.items]
    totals = sums(b, "Net", "Discount", "Postage", "Sales tax at {}", "Total payable")
    return page(
        f"<p>{_FROM}</p><p>12 March 2026</p><h3>{title} {b.number}</h3>"
        "<p>Dear customer,</p><p>For the goods supplied against your quotation Q-8812:</p>"
        + pairs([*rows, *totals])
        + f"<p>Please quote invoice {b.number} when you pay. A reminder costs 5.00.</p>",
        font="11pt Liberation Serif",
    )


def _taxed_lines(b: Bill, title: str) -> str:
    rows = [(i.count, i.name, b.figure(i.price), b.tax_rate, b.figure(i.amount)) for i in b.items]
    totals = sums(b, "Sub-total", "Discount", "Freight", "TOTAL TAX", f"TOTAL {b.currency}")
    facts = f"<b>Invoice Date</b><br>12 Mar 2026<br><br><b>Invoice Number</b><br>{b.number}"
    return page(
        beside(f"<h1>{title}</h1>{_TO}", facts, _FROM)
        + items(
            ("Qty", "Details", "Rate", "Tax", f"Amount {b.currency}"), rows, 2, footer(totals, 5)
        ),
        "zebra",
    )


def _din(b: Bill, title: str) -> str:
    facts = [
        ("Rechnungsnummer:", b.number),
        ("Kundennummer:", "20418"),
        ("Lieferschein:", "LS-5521"),
        ("Datum:", "12.03.2026"),
    ]
    totals = sums(b, "Summe netto", "Rabatt 5 %", "Versandkosten", "zzgl. {} MwSt.", "Gesamtbetrag")
    head = ("Pos.", "Bezeichnung", "Menge", "Einzelpreis", "Gesamtpreis")
    return page(
        f"<p align=right>{_VON}</p>{beside(_AN, pairs(facts))}<h2>{title}</h2>"
        + items(head, _numbered_rows(b), 2, footer(totals, 5))
        + f"<p>Zahlbar bis 11.04.2026 ohne Abzug. Bei Zahlung bis 22.03.2026 gewähren wir 2 % "
        f"Skonto ({b.money(percent(b.total, 2))}). Verzug tritt auch ohne Mahnung ein.</p>",
        "rows",
    )


def _handwerk(b: Bill, title: str) -> str:
    rows = [(f"{i.count} Stk.", i.name, b.money(i.price), b.money(i.amount)) for i in b.items]
    totals = sums(b, "Zwischensumme", "Nachlass", "Anfahrt", "Umsatzsteuer {}", "Rechnungsbetrag")
    return page(
        f"<p>{_VON}</p><p>{_AN}</p><p align=right>Hamburg, 12.03.2026</p>"
        f"<h3>{title} Nr. {b.number}</h3><p>Gemäß unserem Angebot 8812 berechnen wir:</p>"
        + items(("Menge", "Leistung", "Preis", "Betrag"), rows, 2)
        + pairs(totals, right=True)
        + "<p>Steuernummer 22/815/08154</p>",
        font="11pt Liberation Serif",
    )


def _summen_quer(b: Bill, title: str) -> str:
    totals = sums(b, "Warenwert", "Rabatt", "Fracht", "MwSt. {}", "Endbetrag")
    head = ("Pos", "Artikel", "Anzahl", "Preis", "Gesamt")
    return page(
        beside(_AN, _VON)
        + f"<h1>{title}</h1>"
        + items(("Rechnungs-Nr.", "Kunden-Nr.", "Datum"), [(b.number, "20418", "12.03.2026")], 3)
        + items(head, _numbered_rows(b), 2)
        + items([label for label, _ in totals], [[value for _, value in totals]], 0),
        "grid",
    )


def _facture(b: Bill, title: str) -> str:
    totals = sums(b, "Total HT", "Remise", "Frais de port", "TVA {}", "Total TTC")
    head = ("Désignation", "Qté", "Prix unitaire HT", "Montant HT")
    return page(
        beside("<b>Atelier du Port SARL</b><br>4 quai Ouest<br>44000 Nantes", "Exemple SA<br>Lyon")
        + f"<h2>{title} n° {b.number}</h2><p>Date : 12/03/2026</p>"
        + items(head, _plain_rows(b), 1)
        + pairs(totals, right=True)
        + "<p>Indemnité forfaitaire pour frais de recouvrement : 40,00 €</p>",
        "zebra",
    )


LAYOUTS = {
    "classic": Layout(("GB", "IE"), "Invoice", _ENGLISH, _classic),
    "online": Layout(("US", "IE"), "Invoice", _ENGLISH, _online),
    "ledger": Layout(("GB",), "Sales Invoice", _ENGLISH, _ledger),
    "letter": Layout(("US", "GB"), "Invoice", _ENGLISH, _letter),
    "taxed-lines": Layout(("GB", "US"), "TAX INVOICE", _ENGLISH, _taxed_lines),
    "din": Layout(("DE",), "Rechnung", _GERMAN, _din),
    "handwerk": Layout(("DE", "CH"), "Rechnung", _GERMAN, _handwerk),
    "summen-quer": Layout(("DE", "CH"), "RECHNUNG", _GERMAN, _summen_quer),
    "facture": Layout(("FR",), "Facture", ("Avoir", "Devis", "Facture pro forma"), _facture),
}
