"""Model-written layouts that were written after the tuning. Do not tune on them."""

from .bills import Bill, percent
from .markup import Layout, beside, footer, items, page, pairs, sums

_SELLER = "<b>Thornby Industrial</b><br>220 Depot Avenue<br>www.thornby.example"
_BUYER = "Example Works<br>12 Mill Lane"
_FIRMA = "<b>Seeland Technik GmbH</b><br>Uferstraße 22<br>78462 Konstanz"
_KUNDE = "Beispiel AG<br>z. Hd. Frau Berger<br>Mühlenweg 12"
_ENGLISH = ("Credit Advice", "Reminder", "Pro Forma Invoice", "Price Quotation", "Delivery Docket")
_GERMAN = ("Gutschrift", "Zahlungserinnerung", "Proforma", "Preisangebot", "Lieferschein")


def _rows(b: Bill) -> list[tuple[object, ...]]:
    return [(i.name, i.count, b.figure(i.price), b.figure(i.amount)) for i in b.items]


def _enterprise(b: Bill, title: str) -> str:
    head = ("Invoice Number", "Invoice Date", "Customer PO", "Currency")
    totals = sums(b, "Line Total", "Discount", "Freight", "Tax Amount", "Total Amount")
    rows = [(n * 10, *each) for n, each in enumerate(_rows(b), 1)]
    return page(
        beside(_SELLER, f"<h2>{title}</h2>Page 1")
        + beside(f"<b>Sold to</b><br>{_BUYER}", f"<b>Remit to</b><br>{_SELLER}")
        + items(head, [(b.number, "12-MAR-2026", "4500077120", b.currency)], 4)
        + items(("Line", "Material", "Shipped", "Unit Price", "Extended"), rows, 2)
        + pairs(totals, right=True),
        "grid",
        "8pt Liberation Sans",
    )


def _minimal(b: Bill, title: str) -> str:
    totals = sums(b, "Subtotal", "Discount", "Shipping", "Tax", "<b>Total</b>")
    rows = [(i.name, b.money(i.amount)) for i in b.items]
    return page(
        f"<h1>Thornby</h1><p>{title} <b>{b.number}</b><br>Issued 12 March 2026</p><p>{_BUYER}</p>"
        + items(("", ""), [*rows, *totals], 1)
        + "<p>Thanks! Please pay within two weeks.</p>",
        font="11pt DejaVu Sans",
    )


def _summary_first(b: Bill, title: str) -> str:
    facts = [("Account number", "204 118"), ("Invoice number", b.number), ("Due", "11 Apr 2026")]
    totals = sums(b, "Charges", "Savings", "Delivery", "VAT at {}", "Total amount due")
    return page(
        beside(f"<h1>{title}</h1>{_BUYER}", _SELLER)
        + f"{pairs(facts)}<h3>Summary</h3>{pairs(totals)}<h3>Details</h3>"
        + items(("Description", "Units", "Price", "Cost"), _rows(b), 1),
        "rows",
    )


def _trade(b: Bill, title: str) -> str:
    totals = sums(b, "Total ex VAT", "Less 5%", "Haulage", "VAT @ {}", "Total inc VAT")
    return page(
        f"<h1 align=center>{title.upper()}</h1>"
        + beside(_SELLER, f"Invoice No. {b.number}<br>Date 12/03/26<br>Job ref. 5521")
        + f"<p>Invoice to:<br>{_BUYER}</p>"
        + items(("Materials and labour", "No.", "@", "Sum"), _rows(b), 1, footer(totals, 4))
        + "<p>All goods remain our property until paid for in full.</p>",
        "grid",
        "10pt Liberation Serif",
    )


def _agentur(b: Bill, title: str) -> str:
    facts = [("Rechnungs-Nr.", b.number), ("Rechnungsdatum", "12.03.2026"), ("Referenz", "77120")]
    totals = sums(
        b, "Gesamtbetrag netto", "Rabatt", "Versand", "Umsatzsteuer {}", "Gesamtbetrag brutto"
    )
    rows = [(f"{n}.", *each) for n, each in enumerate(_rows(b), 1)]
    return page(
        beside(_KUNDE, pairs(facts))
        + f"<h2>{title} Nr. {b.number}</h2><p>Vielen Dank für Ihren Auftrag.</p>"
        + items(("Pos.", "Beschreibung", "Menge", "Einzelpreis", "Gesamtpreis"), rows, 2)
        + pairs(totals, right=True)
        + beside(_FIRMA, "Amtsgericht Freiburg<br>HRB 70412", "USt-IdNr.<br>DE123456789"),
        "zebra",
    )


def _werkstatt(b: Bill, title: str) -> str:
    totals = sums(b, "Summe", "Nachlass", "Kleinmaterial", "MwSt. {}", "Rechnungssumme")
    rows = [(count, name, *prices) for name, count, *prices in _rows(b)]
    return page(
        f"<p align=center>{_FIRMA}</p><hr><p>{_KUNDE}</p>"
        + beside(f"<b>{title.upper()}</b>", f"Nr. {b.number}", "vom 12.03.2026")
        + items(("Anz.", "Arbeit / Teil", "à", b.currency), rows, 2, footer(totals, 4))
        + f"<p>Bei Zahlung binnen 8 Tagen: {b.money(b.total - percent(b.total, 2))}</p>",
        font="9pt Liberation Mono",
    )


def _zweisprachig(b: Bill, title: str) -> str:
    facts = [("Rechnungsnummer / Invoice no.", b.number), ("Datum / Date", "12.03.2026")]
    labels = ("Warenwert / Goods", "Rabatt / Discount", "Fracht / Freight", "MwSt. / VAT {}")
    head = ("Artikel / Item", "Menge / Qty", "Preis / Price", "Betrag / Amount")
    return page(
        beside(_KUNDE, _FIRMA)
        + f"<h2>{title}</h2>{pairs(facts)}"
        + items(head, _rows(b), 1, footer(sums(b, *labels, "Gesamt / Total"), 4)),
        "rows",
    )


def _negoce(b: Bill, title: str) -> str:
    totals = sums(b, "Montant HT", "Remise", "Transport", "TVA à {}", "Montant TTC à régler")
    return page(
        f"<h1>{title.upper()} N° {b.number}</h1>"
        + beside("<b>Négoce du Lac</b><br>22 avenue du Dépôt", "Exemple SA<br>Le 12 mars 2026")
        + items(("Article", "Qté", "PU", "Montant"), _rows(b), 1)
        + pairs(totals, right=True)
        + "<p>Règlement par virement à 30 jours.</p>",
        "rows",
    )


LAYOUTS = {
    "enterprise": Layout(("US", "GB"), "Invoice", _ENGLISH, _enterprise),
    "minimal": Layout(("US", "IE"), "Invoice", _ENGLISH, _minimal),
    "summary-first": Layout(("GB", "IE"), "Your invoice", _ENGLISH, _summary_first),
    "trade": Layout(("GB",), "Invoice", _ENGLISH, _trade),
    "agentur": Layout(("DE",), "Rechnung", _GERMAN, _agentur),
    "werkstatt": Layout(("DE", "CH"), "Rechnung", _GERMAN, _werkstatt),
    "zweisprachig": Layout(("DE", "CH"), "Rechnung", _GERMAN, _zweisprachig),
    "negoce": Layout(("FR",), "Facture", ("Avoir", "Devis", "Facture proforma"), _negoce),
}
