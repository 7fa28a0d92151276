"""Text that is safe to print."""

import re


def printable(text: str) -> str:
    """The text with its control codes spelled out, so that a cell in a file cannot steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: ascii(match[0])[1:-1], text)
