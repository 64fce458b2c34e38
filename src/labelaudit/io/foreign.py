"""Recognise formats that are not read, so that a message can name them."""

import codecs
import re
from pathlib import Path

from labelaudit.io.compression import DAMAGE, compression_of, through

SAVE_AS = "Save it as CSV, TSV, xlsx, Parquet or JSON."
BINARY = {
    ".xls": "an Excel 97-2003 workbook",
    ".xlsb": "a binary Excel workbook",
    ".ods": "an OpenDocument spreadsheet",
    ".numbers": "a Numbers spreadsheet",
    **dict.fromkeys([".feather", ".arrow"], "an Arrow file"),
    **dict.fromkeys([".npy", ".npz"], "a NumPy array"),
    **dict.fromkeys([".pkl", ".pickle", ".joblib"], "a pickle"),
    **dict.fromkeys([".h5", ".hdf5"], "an HDF5 file"),
    **dict.fromkeys([".rds", ".rda", ".rdata"], "an R data file"),
    **dict.fromkeys([".sqlite", ".sqlite3", ".duckdb"], "a database"),
    **dict.fromkeys([".zip", ".tar", ".tgz", ".7z", ".rar", ".zst"], "an archive"),
    ".sav": "an SPSS file",
    ".dta": "a Stata file",
    ".sas7bdat": "a SAS file",
    ".mat": "a MATLAB file",
    ".orc": "an ORC file",
    ".avro": "an Avro file",
    ".spacy": "a spaCy corpus",
    ".tfrecord": "a TFRecord file",
    ".pdf": "a PDF document",
    ".docx": "a Word document",
}
TEXT = {
    ".arff": "an ARFF file",
    **dict.fromkeys([".yaml", ".yml"], "a YAML file"),
    **dict.fromkeys([".conll", ".conllu"], "a CoNLL file"),
    **dict.fromkeys([".html", ".htm"], "an HTML page"),
    ".xml": "an XML file",
    ".toml": "a TOML file",
}
BEGINNINGS = {
    rb"(?:\s|%.*\n)*+@relation\s": TEXT[".arff"],
    rb"__label__\S+ ": "a fastText file",
    rb"[-+]?[\d.,]+(?: qid:\d+)?(?: +\d+:[-+.\de]+)+ *[\r\n#]": "a LIBSVM file",
    rb"%YAML|(?:(?:---|#.*| *\w+:.*|)\r?\n){0,9} *- \w+:\s": TEXT[".yaml"],
    rb"\s*<(?:!doctype html|html|table)": TEXT[".html"],
    rb"\s*<\?xml": TEXT[".xml"],
    rb"SQLite format 3\0": "an SQLite database",
    rb"%PDF-": BINARY[".pdf"],
    rb"\xd0\xcf\x11\xe0": BINARY[".xls"],
}
MISNAMED = {
    rb'\s*(?:\[\s*)?\{\s*"': ("JSON", ".json"),
    rb"PAR1": ("Parquet", ".parquet"),
    rb"\x1f\x8b": ("gzip", ".gz"),
    rb"PK\x03\x04": ("a workbook, if not a ZIP archive", ".xlsx"),
}


def refuse_by_suffix(path: Path, suffix: str, version: int) -> None:
    formats = BINARY | TEXT if version > 1 else BINARY
    if suffix in formats:
        raise ValueError(f"Cannot read {suffix} files: {path.name} is {formats[suffix]}. {SAVE_AS}")


def refuse_by_content(path: Path) -> None:
    """Raise an error if the first bytes of a file show that it is not CSV."""
    with path.open("rb") as stored, through(compression_of(path), stored) as file:
        try:
            name, start = path.name, file.read(100_000).removeprefix(codecs.BOM_UTF8)
        except DAMAGE:
            return
    for pattern, kind in BEGINNINGS.items():
        if re.match(pattern, start, re.IGNORECASE):
            raise ValueError(f"{name} looks like {kind}, which cannot be read. {SAVE_AS}")
    for pattern, (kind, suffix) in MISNAMED.items():
        if re.match(pattern, start):
            raise ValueError(f"{name} looks like {kind}. Give it a name that ends in {suffix}.")
