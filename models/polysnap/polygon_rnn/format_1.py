"""Weights of format 1, as today's networks take them. All that is new starts at zero, so their answers stay."""

import torch
from torch import Tensor

from polysnap.nn.pretrained import SAM, under
from polysnap.segmenter.image_encoder import InputSize

INPUT_SIZE = InputSize(side=384, patches=16)
RENAMED = {
    "evidence.": "mask_network.",
    ".hints_": ".prompt_",
    "from_spread_hints": "from_spread_prompt",
    "opinion_weights": "score_weights",
    "mask_head.": "output_hypernetworks_mlps.0.",
}
NEW_PARTS = ("adapters.", "rnn.", ".ranking.", ".edge_head.")
UNTRAINED_RANK = -4.0
"""The further hypotheses are SAM's own, and come after the trained one."""


def migrated(stored: dict[str, Tensor], untrained: dict[str, Tensor]) -> dict[str, Tensor]:
    """`untrained` is the state of new networks, which supplies the layers that format 1 lacks."""
    state = {name: value for name, value in untrained.items() if any(part in name for part in NEW_PARTS)}
    sam_heads = under("mask_decoder.output_hypernetworks_mlps.", SAM.load())
    state |= {f"mask_network.decoder.output_hypernetworks_mlps.{name}": value for name, value in sam_heads.items()}
    for name, value in stored.items():
        for old, new in RENAMED.items():
            name = name.replace(old, new)
        if name.startswith("mask_network."):  # The rest chose vertices on the mask's outline, as the solver now does.
            state[name] = value.float()

    # The map of neighbours is a new last channel, and comes twice among the spread maps.
    for name, copies in (("mask_network.prompt_fine.weight", 1), ("mask_network.from_spread_prompt.weight", 2)):
        state[name] = torch.cat([part for each in state[name].chunk(copies, 1) for part in (each, 0 * each[:, :1])], 1)
    state["mask_network.decoder.iou_prediction_head.proj_out.weight"][1:] = 0
    state["mask_network.decoder.iou_prediction_head.proj_out.bias"][1:] = UNTRAINED_RANK
    return state
