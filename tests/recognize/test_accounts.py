"""Which numbers count as an account that a document asks to be paid."""

import re

import pytest
from stdnum import numdb

from sluicegate_broker.text.recognize.banks import find_accounts
from sluicegate_notation.iban import LENGTHS


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("IBAN: GB82 WEST 1234 5698 7654 32 BIC WESTGB22", ["GB82WEST12345698765432"]),
        ("Sort code 20-00-00, account number 55512345", ["55512345"]),
        ("Account number: 55512345", ["55512345"]),
        ("BSB 062-000 Account no. 204118", ["204118"]),
        ("Please pay into account number 204118.", ["204118"]),
        ("Kontonummer 204118", ["204118"]),
        ("Routing number 021000021", []),
        ("Invoice date: 2030-01-31; Account number: 204 118; Payment due: 30 days", []),
        ("Your account number: 55512345", []),
        ("Customer account number 55512345", []),
    ],
)
def test_a_banks_code_and_a_buyers_own_number_are_none(text, numbers):
    assert [each.key for each in find_accounts(text)] == numbers


def test_each_countrys_ibans_have_the_length_that_the_registry_gives():
    registry = {country: facts["bban"] for _, country, _, facts, _ in numdb.get("iban").prefixes}
    assert {c: 4 + sum(map(int, re.findall("[0-9]+", f))) for c, f in registry.items()} == LENGTHS
