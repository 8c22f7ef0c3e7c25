"""Loads what the libraries would load at first need, which a confined child could not."""

import codecs
import importlib

import phonenumbers
from stdnum import numdb

from .filter import filter_text
from .links import LinkRules
from .mark import Statement
from .marks.checker import Checker
from .recognize import tokens

# It also compiles the patterns that ordinary text needs, once for all children.
_SAMPLE = """\
Dear Kim, we paid $1,200.50 (10%) on 3 March 2030 to DE02 1203 0000 0000 2020 51 within 5 days [1].
See [this](https://b\xfccher.example/a) <b>or</b> write to kim@b\xfccher.example, +1 415 555 2671.
Card 4111 1111 1111 1111 of 12 Main Street.
"""


def preload() -> None:
    phonenumbers.PhoneMetadata.load_all()
    numdb.get("iban")
    tokens.patterns()
    importlib.import_module("idna.uts46data")
    for codec in ("idna", "punycode"):
        codecs.lookup(codec)
    filter_text(_SAMPLE, LinkRules(), frozenset())
    stated = Statement(text=_SAMPLE, trusted=True, document_id=None, name="the record")
    Checker([stated], ("US",)).mark(_SAMPLE)
