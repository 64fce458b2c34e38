"""A pretrained model that is named by a folder or a hub name, and loaded only once it is needed."""

import logging
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from labelaudit.encoding.embedding_cache import cache_folder

HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
WEIGHTS = ("model.safetensors", "pytorch_model.bin")

_log = logging.getLogger("labelaudit")
_lock = threading.Lock()
_models: dict[str, Any] = {}  # those loaded so far, by version


class Pretrained:
    """`load(name, snapshot)` makes the model. A hub name without an owner may be the `publisher`'s.

    A model that has been downloaded stays at that revision, and needs no network. Its `snapshot` is
    the folder of its files, which is named after the revision.
    """

    def __init__(
        self, name: str, load: Callable[[str, Path | None], Any], publisher: str = ""
    ) -> None:
        self.is_local = Path(name).expanduser().is_dir()
        if not self.is_local and not HUB_NAME.fullmatch(name):
            raise ValueError(f"The model {name!r} is neither a folder nor a name on the hub.")
        self.name = str(Path(name).expanduser().absolute()) if self.is_local else name
        self._hub_names = [f"{publisher}/{name}"] * bool(publisher and "/" not in name) + [name]
        self._load = load

    @cached_property
    def model(self) -> Any:
        with _lock:
            if self._version() not in _models:
                model = self._loaded()
                _models[self._version()] = model  # a download has settled the revision
            return _models[self._version()]

    @cached_property
    def folder(self) -> Path | None:
        """Where its files are. It is downloaded if need be."""
        if self.is_local:
            return Path(self.name)
        return self._snapshot() or (self.model is not None and self._snapshot()) or None

    @cached_property
    def identity(self) -> str | None:
        """Text that changes with the weights, or None if they cannot be found."""
        return None if self.folder is None else self._version()

    def _version(self) -> str:
        """The name with the hub's commit, or with the sizes and times of a folder's files."""
        if not self.is_local:
            snapshot = self._snapshot()
            return f"{self.name} {snapshot and snapshot.name}"
        files = sorted(filter(Path.is_file, Path(self.name).rglob("*")))
        return ascii([self.name, *((f, f.stat().st_size, f.stat().st_mtime_ns) for f in files)])

    def _loaded(self) -> Any:
        snapshot = None if self.is_local else self._snapshot()
        if snapshot is None and not self.is_local:
            self._announce()
        try:
            return self._load(self.name, snapshot)
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise OSError(
                f"Cannot load the model {self.name!r}. Check its name and the network, or give the "
                f"folder of a saved model. {cause}"
            ) from error

    def _snapshot(self) -> Path | None:
        """The folder in which the hub's client keeps this model, if it has the weights."""
        hub = _hub()
        for name in self._hub_names:
            for file in ("config.json", "modules.json"):
                if isinstance(found := hub.try_to_load_from_cache(name, file), str):
                    suffixes = {path.suffix for path in Path(found).parent.rglob("*")}
                    return Path(found).parent if suffixes & {".safetensors", ".bin"} else None
        return None

    def _announce(self) -> None:
        hub, size = _hub(), ""
        for file in WEIGHTS:
            with suppress(Exception):  # whatever is wrong, loading will say so
                about = hub.get_hf_file_metadata(hub.hf_hub_url(self._hub_names[0], file))
                size = f" ({about.size / 1e6:,.0f} MB)"
                break
        _log.warning(
            "Downloading the model %s%s from Hugging Face to %s, once. Your data stays on this "
            "machine, and its embeddings are cached in %s.",
            *(self.name, size, hub.constants.HF_HUB_CACHE, cache_folder()),
        )


def _hub() -> Any:
    """The hub's client, which comes with the libraries that load models."""
    return import_module("huggingface_hub")
