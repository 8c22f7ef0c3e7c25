"""The HTML part of a mail: the approved text, character for character, with clickable links."""

import html

from ..core.addresses import addresses_in

# A mail program that drops the style still keeps the spaces and line breaks of a `pre`. The `span`
# is there because HTML drops a line break that comes right after `<pre>`.
_PAGE = (
    '<pre dir="auto" style="white-space:pre-wrap;overflow-wrap:anywhere;unicode-bidi:plaintext;'
    'font-family:sans-serif;margin:0"><span>{}</span></pre>'
)


def to_html(text: str) -> str:
    """For filtered text. Which links may stay was the filter's decision.

    Not every mail program links a bare URL in HTML, as they all do in plain text.
    """
    parts, position = [], 0
    for start, _, url, _ in addresses_in(text):
        if url.lower().startswith(("https://", "http://")):
            if text.endswith("_", 0, start):  # As in _https://example.com/page_.
                url = url.rstrip("_.,;:!?")
            shown = html.escape(url)
            parts += [html.escape(text[position:start]), f'<a href="{shown}">{shown}</a>']
            position = start + len(url)
    return _PAGE.format("".join([*parts, html.escape(text[position:])]))
