"""The media type of a lookup's result picks its reader."""

import pytest

from sluicegate_broker.pipeline.lookups import _extension
from sluicegate_parser.formats import format_of

FORMATS = {
    "application/vnd.ms-excel": "Excel 97-2003",
    "application/vnd.openxmlformats-officedocument.presentationml.presentation": "PowerPoint",
    "application/vnd.oasis.opendocument.text": "OpenDocument",
    "application/vnd.oasis.opendocument.spreadsheet": "OpenDocument",
    "application/rtf": "Rich Text",
    "text/rtf; charset=us-ascii": "Rich Text",
    "application/vnd.ms-outlook": "Outlook mail",
    "application/ms-tnef": "winmail.dat",
    "application/zip": "ZIP archives",
    "application/x-zip-compressed": "ZIP archives",
    "image/heic": "photos",
    "image/heif": "photos",
}


@pytest.mark.parametrize(("media_type", "name"), FORMATS.items())
def test_a_result_is_read_in_the_format_that_its_server_names(media_type, name):
    assert format_of("result" + _extension(media_type)).name == name
