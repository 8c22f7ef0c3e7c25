"""Model-written layouts that were written after the tuning. Nothing may be tuned on them."""

from .bills import Bill, percent
from .markup import Layout, beside, footer, items, page, pairs, row, sums

_SELLER = "<b>Kestrel Trading Co.</b><br>81 Foundry Road<br>Tel. 0113 496 0123"
_BUYER = "Example Works<br>Accounts Payable<br>12 Mill Lane"
_FIRMA = "<b>Alpentechnik AG</b><br>Werkstrasse 7<br>Tel. 044 668 18 00"
_KUNDE = "Beispiel AG<br>Kreditoren<br>Mühlenweg 12"
_ENGLISH = ("Credit Memo", "Second Reminder", "Proforma Invoice", "Estimate", "Packing Slip")
_GERMAN = ("Stornorechnung", "1. Mahnung", "Pro-forma-Rechnung", "Offerte", "Auftragsbestätigung")


def _rows(b: Bill) -> list[tuple[object, ...]]:
    return [(i.name, i.count, b.figure(i.price), b.figure(i.amount)) for i in b.items]


def _bookkeeping(b: Bill, title: str) -> str:
    facts = [("INVOICE #", b.number), ("DATE", "03/12/2026"), ("DUE DATE", "04/11/2026")]
    totals = sums(b, "SUBTOTAL", "DISCOUNT 5%", "SHIPPING", "TAX", "TOTAL")
    return page(
        f"<p>{_SELLER}</p><h1 style='color:#369'>{title}</h1>"
        + beside(f"<b>BILL TO</b><br>{_BUYER}", f"<b>SHIP TO</b><br>{_BUYER}", pairs(facts))
        + items(("ACTIVITY", "QTY", "RATE", "AMOUNT"), _rows(b), 1)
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
        for n, (each, item) in enumerate(zip(_rows(b), b.items, strict=True))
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
        + items(("Service", "Units", "Fee", "Charge"), _rows(b), 1)
        + pairs(totals, right=True)
        + "<p>Late payments bear interest of 1.50% a month.</p>"
        + f"<hr><h3>Remittance advice</h3>{pairs(slip)}",
        font="10pt Liberation Serif",
    )


def _versand(b: Bill, title: str) -> str:
    rows = [(n, f"{70010 + n}", *each) for n, each in enumerate(_rows(b), 1)]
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
        + items(("Bezeichnung", "Anzahl", "Ansatz", "Total"), _rows(b), 1, footer(totals, 4))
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
        + items(("Artikel", "Menge", "Preis/Einheit", "Wert"), _rows(b), 1, footer(totals, 4))
        + f"<p><b>Zahlungsbedingungen</b></p>{pairs(terms)}<p>{_FIRMA}</p>",
        "grid",
    )


def _atelier(b: Bill, title: str) -> str:
    totals = sums(b, "Sous-total HT", "Remise 5 %", "Livraison", "Montant TVA {}", "Net à payer")
    facts = f"<h1>{title.upper()}</h1>Numéro de facture : {b.number}<br>Émise le 12 mars 2026"
    return page(
        beside("<b>Forges de l'Ouest SAS</b><br>7 rue Haute", facts)
        + items(("Libellé", "Quantité", "P.U. HT", "Total HT"), _rows(b), 1, footer(totals, 4))
        + "<p><small>SAS au capital de 250 000,00 €. "
        + "Pas d'escompte pour paiement anticipé.</small></p>",
        "grid",
    )


LAYOUTS = {
    "bookkeeping": Layout(("US",), "Invoice", _ENGLISH, _bookkeeping),
    "banner": Layout(("GB", "IE"), "Invoice", _ENGLISH, _banner),
    "wholesale": Layout(("GB",), "VAT Invoice", _ENGLISH, _wholesale),
    "typewriter": Layout(("US",), "Invoice", _ENGLISH, _typewriter),
    "remittance": Layout(("US", "IE"), "Invoice", _ENGLISH, _remittance),
    "versand": Layout(("DE",), "Rechnung", _GERMAN, _versand),
    "zahlteil": Layout(("CH",), "Rechnung", _GERMAN, _zahlteil),
    "skonto": Layout(("DE", "CH"), "Rechnung", _GERMAN, _skonto),
    "atelier": Layout(("FR",), "Facture", ("Facture d'avoir", "Devis", "Relance"), _atelier),
}
