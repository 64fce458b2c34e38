"""Real models, loaded by name or from a folder, and the cache of their embeddings."""

import logging
import os
import pickle
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from labelaudit import audit
from labelaudit.encoding import image_model, image_reader, sentence_model
from labelaudit.encoding.embedding_cache import embedded
from labelaudit.encoding.image_model import ImageModel
from labelaudit.encoding.pretrained import Pretrained

pytest.importorskip("torch", reason="needs the vision extra")
MODEL = "microsoft/resnet-18"


@pytest.fixture
def batches(monkeypatch):
    """The sizes of the batches that reach a network."""
    sizes, call = [], image_model.Network.__call__

    def counted(network, images):
        sizes.append(len(images))
        return call(network, images)

    monkeypatch.setattr(image_model.Network, "__call__", counted)
    return sizes


def test_an_image_is_embedded_once_wherever_it_is(photos, batches, put, picture):
    first = audit(photos, image_model=MODEL)
    assert set(first.top(2)["image"]) == {"red/3.png", "green/7.png"}
    assert len(pickle.dumps(first)) < 10_000_000
    batches.clear()
    moved = photos.rename(photos.with_name("moved"))
    assert audit(moved, image_model=MODEL).rows.equals(first.rows) and not batches
    put(moved / "red/3.png", picture("red"))
    assert audit(moved, image_model=MODEL).top(1)["image"].item() == "green/7.png"
    assert batches == [1]


def test_an_interrupted_audit_resumes(photos, batches, monkeypatch):
    monkeypatch.setattr(image_reader, "BATCH", 3)
    shares = []

    def stop(stage, share):
        if stage == "Embedding the images" and share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        audit(photos, image_model=MODEL, progress=stop)
    done = sum(batches)
    audit(photos, image_model=MODEL, progress=lambda *report: shares.append(report))
    assert 30 < done < sum(batches) == 61  # with a blank one, which gives the width
    assert [share for stage, share in shares if stage == "Embedding the images"] == [0, 0.8, 1]


def test_the_commands_lead_through_two_rounds(photos, tmp_path, put, cache_folder):
    def run(line, prelude=""):
        program = f"{prelude}from labelaudit.cli import main; main()"
        words = [sys.executable, "-c", program, *shlex.split(line)[1:]]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    put(photos / "red/cut.png", b"")
    audit(photos, image_model=MODEL)
    # With the embeddings in the cache, torch is not imported.
    no_torch = "import atexit, sys; atexit.register(lambda: 'torch' in sys.modules and 1 / 0); "
    said = run(f"labelaudit audit photos --image-model {MODEL} --sheet s.csv --top 2", no_torch)
    assert f"cached in {cache_folder}" in said and "red/cut.png (empty)" in said
    apply, again = (line for line in said.splitlines() if line.startswith("  labelaudit"))
    pd.read_csv(tmp_path / "s.csv").assign(decision="accept").to_csv(
        tmp_path / "s.csv", index=False
    )
    assert "Wrote photos-fixed: 2 relabelled" in run(apply)
    assert "settled earlier: 2" in run(again, no_torch)


def test_photographs_get_the_default_for_their_size():
    temple, flower = map(Image.fromarray, load_sample_images().images)
    model = ImageModel(None, 100)
    images = [temple, temple.resize((160, 107)), flower]
    same, small, other = model.embed(list(map(model.prepared, images)))
    assert (model.name, model.side) == ("dinov2-small", 112)
    assert np.linalg.norm(same - small) < np.linalg.norm(same - other) / 3


def test_a_saved_classifier_gives_no_random_vectors_and_no_stale_ones(tmp_path, photos):
    import transformers

    sizes = {"hidden_size": 16, "intermediate_size": 16, "image_size": 32}
    config = transformers.ViTConfig(num_hidden_layers=1, num_attention_heads=2, **sizes)
    folder, image = tmp_path / "model", Image.open(photos / "red/0.png")

    def save():
        classifier = transformers.ViTForImageClassification(config).eval()  # it has no pooler
        classifier.save_pretrained(folder)
        (folder / "preprocessor_config.json").write_text(
            '{"image_processor_type": "ViTImageProcessor", "size": 32}'
        )
        pixels = transformers.AutoImageProcessor.from_pretrained(folder)(image, return_tensors="pt")
        return classifier.vit(**pixels).last_hidden_state[:, 0].detach().numpy()

    models = []
    for _ in range(2):
        expected, model = save(), ImageModel(folder, 12)
        np.testing.assert_allclose(model.embed([model.prepared(image)]), expected, atol=1e-4)
        models.append(model)
    assert models[0].identity != models[1].identity
    with pytest.raises(ValueError, match="has changed since the audit"):
        pickle.loads(pickle.dumps(models[0])).embed([image])


def test_what_is_no_image_model_is_refused(photos, tmp_path):
    with pytest.raises(ValueError, match="neither a folder nor a name"):
        audit(photos, image_model=tmp_path / "missing")
    with pytest.raises(OSError, match="Cannot load the model"):
        audit(photos, image_model=photos)
    with pytest.raises(TypeError, match="not an image model"):
        audit(photos, image_model="sentence-transformers/all-MiniLM-L6-v2")


def test_a_download_is_announced_before_it_starts(tmp_path, monkeypatch, caplog, cache_folder):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("labelaudit.encoding.pretrained._models", {})
    with caplog.at_level(logging.WARNING):
        said = Pretrained(MODEL, lambda name, snapshot: caplog.text).model
    assert f"{MODEL} (47 MB)" in said and str(tmp_path) in said and str(cache_folder) in said


def test_a_downloaded_model_needs_no_network(monkeypatch):
    ImageModel(MODEL, 12)
    asked = []
    monkeypatch.setattr("labelaudit.encoding.pretrained._models", {})
    sys.modules["huggingface_hub"].close_session()
    monkeypatch.setattr("socket.getaddrinfo", lambda host, *_, **__: asked.append(host) or [])
    assert ImageModel(MODEL, 12).embed([Image.new("RGB", (96, 96))]).shape == (1, 768)
    assert asked == []


def test_texts_are_cached_too(monkeypatch):
    name, texts = "sentence-transformers/all-MiniLM-L6-v2", ["a cat", "a kitten", "tax law"]
    cat, kitten, law = first = sentence_model.embed_texts(name, texts)
    assert cat @ kitten > cat @ law + 0.3
    seen, encoded = [], sentence_model._encoded
    monkeypatch.setattr(sentence_model, "_encoded", lambda m, x: seen.extend(x) or encoded(m, x))
    np.testing.assert_array_equal(sentence_model.embed_texts(name, [*texts, "new"])[:3], first)
    assert seen == ["new"]


def fill(model, numbers, made):
    """Embed each number as 1,000 copies of itself."""

    def embed(places):
        made.extend(numbers[at] for at in places)
        return {at: np.full(1000, numbers[at], np.float32) for at in places}

    found = embedded(model, [b"%d" % number for number in numbers], embed, 50)
    assert [found[b"%d" % number][-1] for number in numbers] == list(numbers)
    return made


def test_models_do_not_share_vectors():
    assert [fill(model, [1], []) for model in ("a", "b", "a", None, None)] == [
        [1],
        [1],
        [],
        [1],
        [1],
    ]


def test_the_cache_keeps_to_its_size_and_drops_the_longest_unused(monkeypatch, cache_folder):
    monkeypatch.setenv("LABELAUDIT_CACHE_GB", "0.002")
    for start in range(0, 2000, 100):
        assert 0 not in fill("a", [0, *range(start, start + 100)], []) or not start
    assert sum(file.stat().st_size for file in cache_folder.rglob("*.*")) < 3_000_000
    assert fill("a", [0, 1, 1999], []) == [1]


def test_the_cache_can_be_turned_off(monkeypatch, cache_folder):
    monkeypatch.setenv("LABELAUDIT_CACHE_GB", "0")
    assert fill("a", [1], []) == fill("a", [1], []) == [1] and not cache_folder.exists()
    monkeypatch.setenv("LABELAUDIT_CACHE_GB", "4 GB")
    with pytest.raises(ValueError, match="LABELAUDIT_CACHE_GB must be a number"):
        fill("a", [1], [])


def test_audits_can_share_the_cache(recwarn):
    with ThreadPoolExecutor(4) as pool:  # each has its own connection, as a process would
        list(pool.map(lambda start: fill("a", range(start, start + 500), []), range(0, 800, 200)))
    assert fill("a", range(1100), []) == [] and not recwarn.list


def test_a_damaged_cache_costs_only_time(cache_folder, put):
    put(cache_folder / "embeddings" / "cache.db", os.urandom(5000))
    with pytest.warns(UserWarning, match="Embeddings are not cached"):
        assert fill("a", [1, 2], []) == [1, 2]
