"""Decodes header text, which recorders write in UTF-8 or in Windows-1252 (Latin-1).

Text and WFDB headers are parsed as UTF-8 with "surrogateescape", because their fingerprints depend on that
parse. A parsed field must pass through `decode_escapes` or `mask_escapes` before it is shown or stored.
"""

import re

from isoline.common.file_reading import FileFormatError

# Unicode's "maximal subpart": a truncated UTF-8 sequence, or else a single byte.
INVALID_SEQUENCE = re.compile(
    "\udce0[\udca0-\udcbf]|\udced[\udc80-\udc9f]|[\udce1-\udcec\udcee\udcef][\udc80-\udcbf]"
    "|(?:\udcf0[\udc90-\udcbf]|[\udcf1-\udcf3][\udc80-\udcbf]|\udcf4[\udc80-\udc8f])[\udc80-\udcbf]?"
    "|[\udc80-\udcff]"
)


def decode_bytes(data: bytes) -> str:
    from ftfy import guess_bytes

    try:
        return guess_bytes(data)[0]
    except UnicodeDecodeError:
        raise FileFormatError("has text in an unknown encoding") from None


def decode_escapes(text: str) -> str:
    """The text as its author wrote it. ASCII text is spared the 60 ms import of ftfy."""
    return text if text.isascii() else decode_bytes(text.encode(errors="surrogateescape"))


def mask_escapes(text: str) -> str:
    """The spelling in stored keys (fingerprints, lead names): U+FFFD for each invalid UTF-8 sequence."""
    return INVALID_SEQUENCE.sub("\ufffd", text)
