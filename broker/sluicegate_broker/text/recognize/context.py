"""What the words around a number say that it is."""

import re

_REACH = 48
_OTHER_LABEL = re.compile(
    r"""(?:\b(?:order|invoice|inv|tracking|shipment|parcel|consignment|waybill|awb|ref|reference
        |serial|s/n|sku|part|item|model|isbn|ean|upc|gtin|imei|ticket|case|claim|policy|booking
        |confirmation|transaction|receipt|po|rma|id|version|build|batch|lot|vat|ein|ssn|npi|zip
        |customer(?=\ n)|member(?:ship)?(?=\ n)|commande|facture|pedido|factura|ordine
        |(?:bestell|auftrags|rechnungs|sendungs|kunden|artikel)(?:ung)?-?(?:nummer|nr)?)
        (?:[ _.-]{0,2}(?:number|num|no|nr|n[\xb0\xba]|id|code))?(?:\ (?:is|was|ist|lautet))?
        |(?:\u6ce8\u6587|\u8ffd\u8de1|\u4f1d\u7968)\u756a\u53f7\u306f?|\u8ba2\u5355\u53f7[\u662f\u4e3a]?)
        (?:(?<=no|nr|ef|nv|um)\.)?[ \t:=\#"'*|]{0,6}\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_GLUED_BEFORE = re.compile(r"[A-Za-z0-9][-_]?\Z")
_GLUED_AFTER = re.compile(r"[-_]?[A-Za-z0-9]")


def before(text: str, start: int, pattern: re.Pattern[str]) -> bool:
    """Whether `pattern` is found in the few words that end at `start`."""
    return pattern.search(text, max(0, start - _REACH), start) is not None


def named_otherwise(text: str, start: int) -> bool:
    """Whether the number is called an order number, a tracking number or the like."""
    return before(text, start, _OTHER_LABEL)


def continues_a_code(text: str, start: int) -> bool:
    return _GLUED_BEFORE.search(text, max(0, start - 2), start) is not None


def runs_into_a_code(text: str, end: int) -> bool:
    return _GLUED_AFTER.match(text, end) is not None
