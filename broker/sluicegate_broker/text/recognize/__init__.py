"""Finds mail addresses, phone, card and bank numbers and secrets in text."""

from .find import find_private, find_private_once
from .phones import KNOWN_REGIONS
from .private import Kind, Private
from .repeats import finder_across

__all__ = ["KNOWN_REGIONS", "Kind", "Private", "find_private", "find_private_once", "finder_across"]
