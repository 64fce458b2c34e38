from uuid import uuid4

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """No test reads or fills the cache of the person who runs it."""
    folder = tmp_path_factory.getbasetemp() / f"cache-{uuid4().hex}"
    monkeypatch.setenv("LABELAUDIT_CACHE", str(folder))
    monkeypatch.delenv("LABELAUDIT_CACHE_GB", raising=False)
    return folder
