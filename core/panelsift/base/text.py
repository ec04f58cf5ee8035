"""Users' text, made safe to show."""

import re

# Control characters but for tabs and line ends, and those that reverse or reorder the text around them.
_HIDDEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_LONGEST_MESSAGE = 2000


def visible(text: str) -> str:
    """The text with escape and direction-changing characters spelled out, as JSON would spell them."""
    return _HIDDEN.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def shortened(message: str) -> str:
    """A message of bounded length. Its start names the cause and its end the mend, so the middle goes."""
    half = _LONGEST_MESSAGE // 2 - 2
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:half]} … {message[-half:]}"
