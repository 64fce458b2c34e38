"""Text as a workbook stores it: `_x000D_` is a carriage return, and `_x005F_` an underscore."""

import re

MAX_CHARS = 32_767
ESCAPED = re.compile(r"_x([0-9A-Fa-f]{4})_")
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# XML parsers turn a carriage return into a line feed.
NEEDS_ESCAPE = re.compile(
    f"{NOT_IN_XML.pattern}|\r|_(?=x[0-9A-Fa-f]{{4}}(?:_|\r|{NOT_IN_XML.pattern}))"
)


def escape_text(text: str) -> str:
    """openpyxl's function of this purpose leaves out NUL, and text that looks like an escape."""
    return NEEDS_ESCAPE.sub(lambda char: f"_x{ord(char[0]):04X}_", text)


def unescape_text(text: str) -> str:
    if "_x" not in text:
        return text
    units = ESCAPED.sub(lambda code: chr(int(code[1], 16)), text)
    # An emoji may be escaped as its two halves.
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
