"""Which currency a quote gives an amount, as the decision on a payout shows it."""

import pytest

from sluicegate_notation import currencies
from specs.generator import cldr
from tests.core.test_money import HELD, paying, verdict


def doubts(quote, currency="USD"):
    found = verdict(paying("9000", quote, currency=currency))
    assert found[:2] == HELD
    return found[2:]


@pytest.mark.parametrize(
    "quote",
    [
        *("9000 yen", "9000 Euro", "9000 eur", "9000eur", "Eur 9000", "Euro 9000", "9000 EUROS"),
        *("(EUR) 9000", "9000 (EUR)", "9000 [gbp]", "Total (in euros): 9000", "| EUR | 9000 |"),
        *("₩9000", "9000₺", "₦ 9000", "￥9000", "9000円です", "9000\u00a0Kč", "9000 zł", "9000kr"),
        *("Rs. 9000/-", "Rs.9000", "Rp 9000", "RM 9000", "R 9000", "9000 Ft", "9000,- €"),
        *("9000 Swiss francs", "9000 Canadian dollars", "9000 złotych", "9000 руб.", "9000 baht"),
        *("CAD $9000", "$9000 CAD", "$9000 (AUD)", "A$9000", "HK$ 9000", "9000 $ CAD"),
        *("It cost 9000 won.", "I paid 9000 won for it", "9000 rand", "9000 rub", "TOTAL TRY 9000"),
        *("9000 TRY was paid", "PHP 9000", "ALL9000", "**EUR** 9000", "9000\u200b €", "EUR\n9000"),
        *("9000 in euros", "9000 (in EUR)", "EUR total: 9000"),
        "Amount: 9000; Currency: EUR",
        "It came to 9000 yen. Please pay 9000.",
    ],
)
def test_another_currency_is_a_doubt(quote):
    assert doubts(quote) == ("other_currency",)


@pytest.mark.parametrize(
    "quote",
    [
        *(
            "In all 9000",
            "9000 all in",
            "9000 in all",
            "9000 in all.",
            "9000 all-inclusive",
            "Items (all): 9000",
            "9000 (all)",
        ),
        *("try 9000 first", "Table top 9000", "9000 real damage", "We won 9000", "9000 won't do"),
        *("9000 cups", "2 cups 9000", "Pen 9000", "Paid to Ron: 9000", "near the 9000 mark."),
        *("TABLE TOP 9000", "9000 ALL INCLUSIVE", "Size L 9000", "9000 E", "9000 European parts"),
        *("chauffeur 9000", "Total 9000\nAll prices are net", "Total 9000\n€20 was waived"),
        *("$9000", "US$9000", "US $9000", "9000 usd", "9000 US dollars", "9000 U.S. dollars"),
        *("a $9000 repair", "A $9000 repair", "$9000 all.", "Burlington, VT $9000", "9000 bucks"),
        *("$9000 (€8300)", "9000 (EUR 8300)", "8300 EUR 9000 USD", "$9000 €8300"),
        *("9000 grand total", "Amount: 9000; Currency: USD", "9000 yen, corrected to 9000 USD"),
    ],
)
def test_a_clean_amount_is_no_doubt(quote):
    assert doubts(quote) == ()


@pytest.mark.parametrize(
    ("currency", "quotes"),
    [
        ("CAD", "$9000|C$9000|CA$9000|9000 dollars|pay us $9000|9000 $"),
        ("AUD", "$9000|A$9000|AU$9000|9000 Australian dollars"),
        ("BRL", "$9000|R$ 9000|9000 reais"),
        ("MXN", "$9000|9000 pesos"),
        ("INR", "Rs 9000|Rs.9000|₹9000|9000 rupees"),
        ("CNY", "¥9000|9000元|RMB 9000"),
        ("CHF", "Fr. 9000|9000 Franken|CHF 9000.-"),
        ("SEK", "9000 kr|9000 Kr.|9000 kronor"),
        ("EGP", "£9000|9000 pounds"),
        ("GBP", "£9000|9000 pounds sterling"),
    ],
)
def test_a_shared_sign_fits_each_currency_that_uses_it(currency, quotes):
    for quote in quotes.split("|"):
        assert doubts(quote, currency) == (), quote
        assert doubts(quote, "EUR") == ("other_currency",), quote


def test_each_code_is_its_own_currency_and_no_other():
    assert len(currencies.CODES) > 150
    for code in sorted(currencies.CODES - {"USD"}):
        for quote in (f"Total {code} 9000", f"Total 9000 {code.lower()}."):
            assert (doubts(quote, code), doubts(quote)) == ((), ("other_currency",)), quote


@pytest.mark.parametrize(
    "quote", ["Rs 9000 lacs", "9000万円", "9000 Millionen", "$9000 CR", "R9000", "top9000"]
)
def test_a_scaled_number_or_a_part_of_an_id_is_no_evidence(quote):
    assert verdict(paying("9000", quote)) == ("deny", "no_evidence")


@pytest.mark.slow
def test_the_table_is_what_cldr_gives():
    assert cldr.TARGET.read_text("utf-8") == cldr.source(), "run python -m specs.generator.cldr"
