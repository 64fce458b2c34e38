"""Parquet files and folders: read them, rewrite the parts that change, and check the copy."""

from labelaudit.io.parquet.dataset import ParquetTable

__all__ = ["ParquetTable"]
