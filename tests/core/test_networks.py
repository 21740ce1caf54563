"""The networks against their reference, and their files."""

import platform

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from skimage import data
from transformers import Dinov2Model, Sam2Config, Sam2Model

from polysnap import Box, PolysnapError
from polysnap.nn.pretrained import DINO, SAM
from polysnap.nn.weights_file import SHIPPED
from polysnap.polygon_rnn.networks import load_networks
from polysnap.segmenter.image_encoder import Features, ImageEncoder
from polysnap.segmenter.mask_decoder import MaskDecoder
from polysnap.segmenter.prompt_encoder import CropPrompt, PromptBatch

CPU, SIDE = torch.device("cpu"), 256


@pytest.fixture(scope="module")
def encoder():
    return ImageEncoder(CPU, torch.float32)


@torch.no_grad()
def test_dino_matches_transformers(encoder):
    pixels = encoder.pixels(data.astronaut()[:224, :224].copy())
    expected = Dinov2Model.from_pretrained(DINO.repository, revision=DINO.revision)(pixels).last_hidden_state[:, 1:]
    torch.testing.assert_close(encoder.dino(pixels).flatten(2).mT, expected, atol=1e-3, rtol=0)


@torch.no_grad()
@pytest.mark.parametrize(("side", "windows"), [(288, [8, 4, 18, 9]), (384, [8, 4, 12, 6])])
def test_sam_matches_transformers(encoder, side, windows):
    config = Sam2Config.from_pretrained(SAM.repository, revision=SAM.revision)
    config.vision_config.backbone_config.window_size_per_stage = windows
    config.vision_config.backbone_feature_sizes = [[side // stride] * 2 for stride in (4, 8, 16)]
    config.prompt_encoder_config.image_size = side
    config.mask_decoder_config.dynamic_multimask_via_stability = False
    reference = Sam2Model.from_pretrained(SAM.repository, revision=SAM.revision, config=config).eval()
    rgb, box = data.astronaut()[:side, :side].copy(), Box(140, 20, 110, 220).corners
    expected = reference.get_image_embeddings(encoder.pixels(rgb))
    corners = torch.tensor(box[::2] - 0.5).float().view(1, 1, 4)
    expected_logits = reference(image_embeddings=expected, input_boxes=corners, multimask_output=False).pred_masks

    features = encoder(rgb, 12)
    torch.testing.assert_close(list(features[:3]), expected, atol=1e-3, rtol=0)
    # Beside a longer prompt, so that padding is shown to change nothing.
    prompts = PromptBatch.of(
        [CropPrompt(box / side), CropPrompt(box / side, positives=np.full((3, 2), 0.5))], side // 4, CPU
    )
    logits, _, _ = MaskDecoder.from_sam(SAM.load())(Features.batch([features] * 2), prompts)
    torch.testing.assert_close(logits[0, 0], expected_logits[0, 0, 0], atol=1e-2, rtol=0)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="The 8-bit layers are for x86.")
def test_without_bfloat16_the_encoder_is_8_bit_and_close(encoder, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    rgb, quantised = data.astronaut()[:SIDE, :SIDE].copy(), ImageEncoder(CPU)
    for found, exact in zip(quantised(rgb, 12)[:4], encoder(rgb, 12)[:4], strict=True):
        assert 0 < (found - exact).norm() / exact.norm() < 0.2
    assert all(level.isfinite().all() for level in quantised(np.zeros_like(rgb), 12))


def test_the_encoder_comes_from_a_folder_offline(tmp_path, monkeypatch):
    monkeypatch.setenv("POLYSNAP_ENCODER", str(tmp_path))
    with pytest.raises(PolysnapError, match=r"has no sam2\.1-hiera-tiny.model\.safetensors"):
        SAM.load()
    (tmp_path / "sam2.1-hiera-tiny").mkdir()
    save_file({"from_folder": torch.ones(1)}, tmp_path / "sam2.1-hiera-tiny" / "model.safetensors")
    assert list(SAM.load()) == ["from_folder"]


def test_the_shipped_weights_fit_the_wheel():
    assert SHIPPED.stat().st_size < 25_000_000


@pytest.mark.parametrize(
    ("metadata", "message"),
    [(None, "not written by"), ({"polysnap_format": "99"}, "Upgrade"), ({"polysnap_format": "1"}, "cannot be read")],
)
def test_foreign_weights_are_refused_with_the_cause(tmp_path, metadata, message):
    save_file({"other": torch.ones(1)}, tmp_path / "weights.safetensors", metadata)
    with pytest.raises(PolysnapError, match=message):
        load_networks(tmp_path / "weights.safetensors")
