"""xlsx workbooks: read one worksheet, patch a copy, and check the copy."""

from labelaudit.io.excel.worksheet import ExcelTable

__all__ = ["ExcelTable"]
