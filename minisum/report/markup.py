"""The one way by which text gets into a page."""

import html

from minisum.messages import printable


def escape(text: str) -> str:
    """Make text safe inside an element or a quoted attribute, with its control characters spelled out."""
    return html.escape(printable(text.replace("\r\n", "\n")))
