"""Makes up what an invoice states, and writes its figures as a country does."""

import random
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple

_GOODS = {
    "en": (
        "Hex bolts M8 x 40", "Pallet wrap, clear", "Safety gloves (size 9)", "Cable, 2.50 mm",
        "Total station hire", "Toner cartridge TN-2420", "Pump service", "Cargo net", "Oak shelf",
        "Steel bracket, galvanised, for the rear loading bay, with fixings and two spare plates",
        "Tax advice, March", "Balance weights", "LED panel 600 x 600", "Copy paper A4",
    ),
    "de": (
        "Sechskantschrauben M8 x 40", "Stretchfolie, klar", "Arbeitshandschuhe (Gr. 9)",
        "Kabel, 2,50 mm", "Netzteil 24 V", "Toner TN-2420", "Wartung der Pumpe", "Steuergerät",
        "Stahlwinkel, verzinkt, für die hintere Laderampe, mit Schrauben und zwei Ersatzplatten",
        "Regalboden Eiche", "LED-Panel 600 x 600", "Kopierpapier A4", "Gesamtkatalog",
    ),
    "fr": (
        "Vis hexagonales M8 x 40", "Film étirable", "Gants (taille 9)", "Câble 2,50 mm",
        "Entretien de la pompe", "Étagère en chêne", "Panneau LED 600 x 600", "Papier A4",
    ),
}  # fmt: skip
_NUMBERS = ("INV-{y}-{n:04}", "{y}/{n:04}", "RE{y}{n:05}", "{y}{n:04}", "{n}", "F-{n}.{y}")
# The marks for thousands and decimals, and how a sum is written with its currency.
_COUNTRIES = {
    "GB": ("en", "GBP", ",.", ("£{}", "GBP {}"), "20"),
    "US": ("en", "USD", ",.", ("${}", "{} USD"), "8.25"),
    "IE": ("en", "EUR", ",.", ("€{}", "EUR {}"), "23"),
    "DE": ("de", "EUR", ".,", ("{} €", "{} EUR"), "19"),
    "CH": ("de", "CHF", "\u2019.", ("CHF {}", "{}"), "8.1"),
    "FR": ("fr", "EUR", "\u00a0,", ("{} €",), "20"),
}


class Item(NamedTuple):
    name: str
    count: int
    price: Decimal

    @property
    def amount(self) -> Decimal:
        return self.count * self.price


def percent(amount: Decimal, rate: Decimal | int) -> Decimal:
    return (amount * rate / 100).quantize(Decimal("0.01"), ROUND_HALF_UP)


@dataclass(frozen=True)
class Bill:
    number: str
    currency: str
    items: tuple[Item, ...]
    discount: Decimal
    shipping: Decimal
    rate: Decimal
    marks: str
    form: str

    @property
    def goods(self) -> Decimal:
        return sum((each.amount for each in self.items), Decimal(0))

    @property
    def net(self) -> Decimal:
        return self.goods - self.discount + self.shipping

    @property
    def tax(self) -> Decimal:
        return percent(self.net, self.rate)

    @property
    def total(self) -> Decimal:
        return self.net + self.tax

    @property
    def tax_rate(self) -> str:
        return f"{self.rate}%".replace(".", self.marks[1])

    def figure(self, amount: Decimal) -> str:
        return f"{amount:,.2f}".translate(str.maketrans(",.", self.marks))

    def money(self, amount: Decimal) -> str:
        return self.form.format(self.figure(amount))


def bill(chance: random.Random, country: str) -> Bill:
    language, currency, marks, forms, rate = _COUNTRIES[country]
    items = tuple(
        Item(
            chance.choice(_GOODS[language]),
            chance.choice((1, 1, 2, 3, 10, 12)),
            Decimal(int(10 ** chance.uniform(2.3, 4.5))).scaleb(-2),
        )
        for _ in range(chance.choice((1, 2, 3, 5, 8, 14, 40)))
    )
    goods = sum((each.amount for each in items), Decimal(0))
    return Bill(
        number=chance.choice(_NUMBERS).format(y=2026, n=chance.randint(100, 9999)),
        currency=currency,
        items=items,
        discount=percent(goods, chance.choice((0, 0, 0, 0, 0, 5))),
        shipping=Decimal(chance.choice(("0", "0", "6.90", "45.00"))),
        rate=Decimal(rate),
        marks=marks,
        form=chance.choice(forms),
    )
