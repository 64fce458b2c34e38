"""Embed images with a pretrained model from the transformers library."""

import json
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from labelaudit.core.extras import require, require_installed
from labelaudit.core.rows import Array
from labelaudit.core.threads import parallel_map, serial_blas
from labelaudit.encoding.pretrained import Pretrained

T = TypeVar("T")
R = TypeVar("R")

# The defaults, as docs/images.md measures them: for images below SMALL_SIDE, and for larger ones.
SMALL_MODEL, LARGE_MODEL, SMALL_SIDE = "microsoft/resnet-50", "facebook/dinov2-small", 48
LIBRARIES = ("PIL", "torch", "transformers")
PURPOSE = "Auditing images"
# Raise it with any change to decoding or pooling, so that no cached vector outlives it.
RECIPE = 1
# The sides at which to run the kinds of model that take any. Time grows with the area, and small
# images gain little from being enlarged.
SIDES = {"resnet": (96, 128, 160, 224), "dinov2": (112, 140)}
# Other models resize for themselves, from images that are read at this side or more.
READ_SIDE = 448
# Weights that a model's files may lack, as no vector comes from them.
UNUSED = re.compile("pooler|num_batches_tracked|mask_token")

# For models that are not safe in threads: the caller's own, and any on a GPU.
_lock = threading.Lock()


def is_installed() -> bool:
    return all(map(find_spec, LIBRARIES))


class ImageModel:
    """A hub name, a folder, an object whose `encode` takes Pillow images, or None for the default.

    It suits images whose side is usually `usual_side`, and wants them read at `side`.
    """

    def __init__(self, model: Any, usual_side: float) -> None:
        if model is None:
            model = SMALL_MODEL if usual_side < SMALL_SIDE else LARGE_MODEL
        self._is_named = isinstance(model, str | os.PathLike)
        if not (self._is_named or hasattr(model, "encode")):
            raise TypeError("image_model must be a name, a folder, or an object with `encode`.")
        self._source: Any = os.fspath(model) if self._is_named else model
        self.name = Path(self._source).name if self._is_named else type(model).__name__
        sides = SIDES.get(self._kind(), (READ_SIDE,))
        self.side = min(sides, key=lambda side: abs(side - usual_side))
        self._weights = self._pretrained.identity if self._is_named else None

    @property
    def identity(self) -> str | None:
        """Text that changes whenever the vectors would, or None if that cannot be known."""
        return self._weights and f"image {RECIPE} {self.side} {self._weights}"

    def __getstate__(self) -> dict[str, Any]:
        """Without the network, which is loaded again if it is needed."""
        return {name: value for name, value in vars(self).items() if name != "_pretrained"}

    @cached_property
    def _pretrained(self) -> Pretrained:
        require_installed(LIBRARIES, "vision", PURPOSE)
        return Pretrained(self._source, _load_network)

    def _kind(self) -> str:
        folder = self._pretrained.folder if self._is_named else None
        with suppress(OSError, ValueError):  # loading will say what is wrong
            return (
                json.loads((folder / "config.json").read_bytes()).get("model_type")
                if folder
                else ""
            )
        return ""

    def prepared(self, image: Any) -> Any:
        """A decoded image in RGB, and no larger than the model needs."""
        pillow = require("PIL.Image", "vision", PURPOSE)
        side = self.side
        if side == READ_SIDE:
            image = image.reduce(max(min(image.size) // side, 1))
        else:  # squeezed, since a crop could lose what the label is about
            image = image.resize((side, side), pillow.Resampling.BICUBIC, reducing_gap=3)
        if image.mode == "RGBA":  # on grey, both black and white drawings show
            image = pillow.alpha_composite(pillow.new("RGBA", image.size, "grey"), image)
        return image.convert("RGB")

    def map(self, work: Callable[[T], R], batches: list[T]) -> list[R]:
        """Do the `work` on several batches at once, each on its own share of the cores.

        That is faster than all cores on one batch, and decoding never holds the others up.
        """
        # A lone batch may hold nothing but damaged files, and so not need torch.
        if not self._is_named or len(batches) == 1:
            return parallel_map(work, batches)
        torch = require("torch", "vision", PURPOSE)
        cores = torch.get_num_threads()
        with serial_blas() as threads:
            torch.set_num_threads(max(cores // threads, 1))
        try:
            return parallel_map(work, batches)
        finally:
            torch.set_num_threads(cores)

    def embed(self, images: list[Any]) -> Array:
        """A row for each `prepared` image. Threads may call it at once."""
        if self._is_named:
            if self._pretrained.identity != self._weights:  # a kept audit may outlive its model
                raise ValueError(f"The model {self.name} has changed since the audit. Repeat it.")
            vectors = self._pretrained.model(images)
        else:
            with _lock:
                vectors = np.asarray(self._source.encode(images), dtype=np.float32)
        if vectors.ndim != 2 or len(vectors) != len(images) or not np.isfinite(vectors).all():
            raise ValueError("image_model must give a row of finite numbers for each image.")
        return vectors


class Network:
    """A vision model without its classifier, on a GPU if there is one."""

    def __init__(self, name: str, **options: Any) -> None:
        self._torch = torch = require("torch", "vision", PURPOSE)
        transformers = require("transformers", "vision", PURPOSE)
        options["trust_remote_code"] = False
        with _quiet(transformers):
            model, loading = transformers.AutoModel.from_pretrained(
                name, output_loading_info=True, **options
            )
            model = getattr(model, "vision_model", model)  # CLIP and SigLIP also have a text model
            if model.main_input_name != "pixel_values":
                raise TypeError(
                    f"A model of the type {model.config.model_type!r} is not an image model."
                )
            self._processor = transformers.AutoImageProcessor.from_pretrained(name, **options)
        # Weights that the files lack are random. A classifier's files often lack the pooler.
        missing = list(loading["missing_keys"])
        if lacking := [key for key in missing if not UNUSED.search(key)]:
            raise ValueError(f"Its files lack weights such as {min(lacking)}.")
        self._has_pooler = not any("pooler" in key for key in missing)
        self._kind = model.config.model_type
        on_mac = torch.backends.mps.is_available()
        self.device = "cuda" if torch.cuda.is_available() else "mps" if on_mac else "cpu"
        self._model = model.eval().to(self.device, torch.float32, memory_format=torch.channels_last)

    def __call__(self, images: list[Any]) -> Array:
        return self.vectors(self.tensor(images))

    def tensor(self, images: list[Any]) -> Any:
        sized = {"do_resize": False, "do_center_crop": False} if self._kind in SIDES else {}
        return self._processor(images, return_tensors="pt", **sized)["pixel_values"]

    def vectors(self, pixels: Any) -> Array:
        torch = self._torch
        with nullcontext() if self.device == "cpu" else _lock, torch.inference_mode():
            pixels = pixels.to(self.device, memory_format=torch.channels_last)
            return self._pooled(pixels).cpu().numpy()

    def _pooled(self, pixels: Any) -> Any:
        if self._kind == "resnet":
            # The last stage is tuned to ImageNet's classes, and the one before it is more general.
            # Roots keep a few strong channels from drowning the rest.
            stages = self._model(pixels, output_hidden_states=True).hidden_states[-2:]
            means = self._torch.cat([stage.mean((2, 3)) for stage in stages], 1)
            return means.sign() * means.abs().sqrt()
        output = self._model(pixels)
        if self._has_pooler and getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        states = output.last_hidden_state
        return states.mean((2, 3)) if states.ndim == 4 else states[:, 0]


def _load_network(name: str, snapshot: Path | None) -> Network:
    if snapshot is None:
        return Network(name)
    with suppress(OSError):  # a download was cut short, or took only some of the files
        return Network(str(snapshot))
    return Network(name, revision=snapshot.name)


@contextmanager
def _quiet(transformers: Any) -> Iterator[None]:
    """Loading would report the classifier that is left off, as if that were a fault."""
    logging = transformers.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
