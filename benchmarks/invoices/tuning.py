"""The model-written layouts that the default engine was tuned on."""

from . import tuning_more
from .bills import Bill, percent
from .markup import Layout, beside, footer, items, page, pairs, row, sums

_FROM = "<b>Harbour Supplies Ltd</b><br>4 Quay Street<br>Bristol BS1 4DJ"
_TO = "<b>Bill to</b><br>Example Works<br>12 Mill Lane<br>Leeds LS1 2AB"
_VON = "<b>Nordwerk GmbH</b><br>Hafenstraße 4<br>20457 Hamburg"
_AN = "Beispiel AG<br>Einkauf<br>Mühlenweg 12<br>50667 Köln"
_ENGLISH = ("Credit note", "Payment reminder", "Pro forma invoice", "Quotation", "Delivery note")
_GERMAN = ("Gutschrift", "Zahlungserinnerung", "Proforma-Rechnung", "Angebot", "Lieferschein")
_SELLER = "<b>Kestrel Trading Co.</b><br>81 Foundry Road<br>Tel. 0113 496 0123"
_BUYER = "Example Works<br>Accounts Payable<br>12 Mill Lane"
_FIRMA = "<b>Alpentechnik AG</b><br>Werkstrasse 7<br>Tel. 044 668 18 00"
_KUNDE = "Beispiel AG<br>Kreditoren<br>Mühlenweg 12"
_AMERICAN = ("Credit Memo", "Second Reminder", "Proforma Invoice", "Estimate", "Packing Slip")
_SWISS = ("Stornorechnung", "1. Mahnung", "Pro-forma-Rechnung", "Offerte", "Auftragsbestätigung")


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


def _bookkeeping(b: Bill, title: str) -> str:
    facts = [("INVOICE #", b.number), ("DATE", "03/12/2026"), ("DUE DATE", "04/11/2026")]
    totals = sums(b, "SUBTOTAL", "DISCOUNT 5%", "SHIPPING", "TAX", "TOTAL")
    return page(
        f"<p>{_SELLER}</p><h1 style='color:#369'>{title}</h1>"
        + beside(f"<b>BILL TO</b><br>{_BUYER}", f"<b>SHIP TO</b><br>{_BUYER}", pairs(facts))
        + items(("ACTIVITY", "QTY", "RATE", "AMOUNT"), _plain_rows(b), 1)
        + beside(
            "Thank you for your business.", pairs([*totals, ("BALANCE DUE", b.money(b.total))])
        ),
        "zebra",
    )


def _banner(b: Bill, title: str) -> str:
    boxes = (("Issued", "12 Mar 2026"), ("Invoice no.", b.number), ("Amount due", b.money(b.total)))
    rows = [
        (f"<b>{i.name}</b><br>{i.count} at {b.money(i.price)}", b.money(i.amount)) for i in b.items
    ]
    totals = sums(b, "Sub total", "Promotion", "Courier", "VAT @ {}", "Grand total")
    return page(
        f"<div style='background:#234;color:#fff;padding:20px;font-size:24pt'>{title}</div>"
        + beside(_BUYER, *(f"<small>{label}</small><br><b>{value}</b>" for label, value in boxes))
        + items(("Item", "Line total"), rows, 1, footer(totals, 2))
        + f"<p>{_SELLER}</p>",
        "rows",
    )


def _wholesale(b: Bill, title: str) -> str:
    rows = [
        (f"SKU-{4100 + n}", *each, b.figure(percent(item.amount, b.rate)))
        for n, (each, item) in enumerate(zip(_plain_rows(b), b.items, strict=True))
    ]
    facts = [("Document No.", b.number), ("Tax point", "12/03/2026"), ("Account ref", "EXA001")]
    analysis = items(("Rate", "Net", "VAT"), [(b.tax_rate, b.figure(b.net), b.figure(b.tax))], 1)
    totals = sums(
        b, "Total Net Amount", "Discount", "Carriage Net", "Total Tax Amount", "Invoice Total"
    )
    return page(
        beside(_SELLER, f"<h2>{title}</h2>{pairs(facts)}")
        + f"<p>{_BUYER}</p>"
        + items(("Code", "Product description", "Quantity", "Unit", "Net", "VAT"), rows, 2)
        + beside(analysis, pairs(totals)),
        "grid",
        "8pt Liberation Sans",
    )


def _typewriter(b: Bill, title: str) -> str:
    lines = [
        f"{i.count:>3}  {i.name[:34]:36}{b.figure(i.price):>10}{b.figure(i.amount):>12}"
        for i in b.items
    ]
    totals = sums(b, "MERCHANDISE", "ALLOWANCE", "FREIGHT", "SALES TAX", "PLEASE PAY THIS AMOUNT")
    text = [
        f"KESTREL TRADING CO.{title.upper():>44}",
        f"81 FOUNDRY ROAD{f'NUMBER: {b.number}':>48}",
        "",
        f"QTY  {'DESCRIPTION':36}{'PRICE':>10}{'EXTENSION':>12}",
        "-" * 63,
        *lines,
        "-" * 63,
        *(f"{label:>46}{value:>17}" for label, value in totals),
    ]
    return page("<pre style='font:10pt Liberation Mono'>" + "\n".join(text) + "</pre>")


def _remittance(b: Bill, title: str) -> str:
    totals = sums(b, "Total before tax", "Discount", "Handling", "Tax {}", "Total due")
    slip = [("Customer", "20418"), ("Invoice number", b.number), ("Amount due", b.money(b.total))]
    return page(
        beside(f"<h1>{title}</h1>", _SELLER)
        + f"<p>Invoice number: {b.number} &nbsp;|&nbsp; Date: 12 March 2026 "
        + "&nbsp;|&nbsp; Terms: 30 days</p>"
        + items(("Service", "Units", "Fee", "Charge"), _plain_rows(b), 1)
        + pairs(totals, right=True)
        + "<p>Late payments bear interest of 1.50% a month.</p>"
        + f"<hr><h3>Remittance advice</h3>{pairs(slip)}",
        font="10pt Liberation Serif",
    )


def _versand(b: Bill, title: str) -> str:
    rows = [(n, f"{70010 + n}", *each) for n, each in enumerate(_plain_rows(b), 1)]
    totals = sums(
        b,
        "Zwischensumme (netto)",
        "abzgl. Rabatt",
        "Verpackung und Versand",
        "Umsatzsteuer {}",
        "Gesamtsumme (brutto)",
    )
    return page(
        f"<p><small>Alpentechnik AG · Werkstrasse 7</small></p>{beside(_KUNDE, _FIRMA)}"
        + f"<h2>{title} {b.number}</h2>"
        + beside("Bestellung: 4500012", "Kunden-Nr.: 20418", "Lieferdatum: 10.03.2026")
        + items(("Pos.", "Art.-Nr.", "Beschreibung", "Menge", "E-Preis", "G-Preis"), rows, 3)
        + pairs(totals, right=True)
        + "<p>Die Ware bleibt bis zur vollständigen Bezahlung unser Eigentum.</p>",
        "zebra",
        "9pt DejaVu Sans",
    )


def _zahlteil(b: Bill, title: str) -> str:
    totals = sums(b, "Total exkl. MWST", "Rabatt", "Porto", "MWST {}", "Total inkl. MWST")
    facts = [("Rechnung Nr.", b.number), ("Datum", "12. März 2026"), ("Zahlbar bis", "11.04.2026")]
    amount = pairs([("<b>Währung</b>", "<b>Betrag</b>"), (b.currency, b.figure(b.total))])
    return page(
        beside(_FIRMA, _KUNDE)
        + f"<h2>{title}</h2>{pairs(facts)}"
        + items(("Bezeichnung", "Anzahl", "Ansatz", "Total"), _plain_rows(b), 1, footer(totals, 4))
        + "<hr>"
        + beside(f"<b>Empfangsschein</b>{amount}", f"<b>Zahlteil</b>{amount}", _KUNDE),
        "rows",
    )


def _skonto(b: Bill, title: str) -> str:
    totals = sums(
        b, "Nettowarenwert", "Sonderrabatt", "Transport", "Mehrwertsteuer {}", "Zu zahlender Betrag"
    )
    early = b.total - percent(b.total, 3)
    terms = [
        ("bis 20.03.2026", "3 % Skonto", b.money(early)),
        ("bis 11.04.2026", "netto", b.money(b.total)),
    ]
    head = row(("Belegnummer", "Belegdatum", "Kunde", "Seite"), 4, "th")
    return page(
        f"<h1 align=right>{title}</h1><p>{_KUNDE}</p>"
        + f"<table>{head}{row((b.number, '12.03.2026', '20418', '1'), 4)}</table>"
        + items(("Artikel", "Menge", "Preis/Einheit", "Wert"), _plain_rows(b), 1, footer(totals, 4))
        + f"<p><b>Zahlungsbedingungen</b></p>{pairs(terms)}<p>{_FIRMA}</p>",
        "grid",
    )


def _atelier(b: Bill, title: str) -> str:
    totals = sums(b, "Sous-total HT", "Remise 5 %", "Livraison", "Montant TVA {}", "Net à payer")
    facts = f"<h1>{title.upper()}</h1>Numéro de facture : {b.number}<br>Émise le 12 mars 2026"
    return page(
        beside("<b>Forges de l'Ouest SAS</b><br>7 rue Haute", facts)
        + items(
            ("Libellé", "Quantité", "P.U. HT", "Total HT"), _plain_rows(b), 1, footer(totals, 4)
        )
        + "<p><small>SAS au capital de 250 000,00 €. "
        + "Pas d'escompte pour paiement anticipé.</small></p>",
        "grid",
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
    "bookkeeping": Layout(("US",), "Invoice", _AMERICAN, _bookkeeping),
    "banner": Layout(("GB", "IE"), "Invoice", _AMERICAN, _banner),
    "wholesale": Layout(("GB",), "VAT Invoice", _AMERICAN, _wholesale),
    "typewriter": Layout(("US",), "Invoice", _AMERICAN, _typewriter),
    "remittance": Layout(("US", "IE"), "Invoice", _AMERICAN, _remittance),
    "versand": Layout(("DE",), "Rechnung", _SWISS, _versand),
    "zahlteil": Layout(("CH",), "Rechnung", _SWISS, _zahlteil),
    "skonto": Layout(("DE", "CH"), "Rechnung", _SWISS, _skonto),
    "atelier": Layout(("FR",), "Facture", ("Facture d'avoir", "Devis", "Relance"), _atelier),
    **tuning_more.LAYOUTS,
}
