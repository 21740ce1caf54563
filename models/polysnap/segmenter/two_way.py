"""SAM's two-way transformer, in which prompt tokens and image cells attend to each other. Names are SAM's."""

from torch import Tensor, nn
from torch.nn import functional as F

from polysnap.nn.layers import FeedForward

WIDTH, HEADS = 256, 8


class _Attention(nn.Module):
    def __init__(self, inner: int = WIDTH // 2) -> None:
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj = (nn.Linear(WIDTH, inner) for _ in range(3))
        self.o_proj = nn.Linear(inner, WIDTH)

    def forward(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
        projected = self.q_proj(query), self.k_proj(key), self.v_proj(value)
        query, key, value = (x.unflatten(2, (HEADS, -1)).transpose(1, 2) for x in projected)
        # Keys run along the second-last axis: a softmax over a few tokens is slow along the last.
        few_keys = key.shape[2] < query.shape[2]
        scale = query.shape[-1] ** -0.5
        scores = (key * scale) @ query.mT if few_keys else ((query * scale) @ key.mT).mT
        if bias is not None:
            scores = scores + bias[:, None, :, None]
        weights = scores.softmax(-2).mT if few_keys else scores.mT.softmax(-1)
        output: Tensor = self.o_proj((weights @ value).transpose(1, 2).flatten(2))
        return output


class _Block(nn.Module):
    def __init__(self, is_first: bool) -> None:
        super().__init__()
        self.is_first = is_first
        self.self_attn = _Attention(WIDTH)
        self.cross_attn_token_to_image = _Attention()
        self.mlp = FeedForward(WIDTH, 2048, WIDTH, 2, F.relu)
        self.cross_attn_image_to_token = _Attention()
        self.layer_norm1, self.layer_norm2, self.layer_norm3, self.layer_norm4 = (nn.LayerNorm(WIDTH) for _ in range(4))

    def forward(
        self, tokens: Tensor, cells: Tensor, prompts: Tensor, positions: Tensor, padding: Tensor
    ) -> tuple[Tensor, Tensor]:
        if self.is_first:
            tokens = self.self_attn(tokens, tokens, tokens, padding)
        else:
            tokens = tokens + self.self_attn(tokens + prompts, tokens + prompts, tokens, padding)
        tokens = self.layer_norm1(tokens)
        keys = cells + positions
        tokens = self.layer_norm2(tokens + self.cross_attn_token_to_image(tokens + prompts, keys, cells))
        tokens = self.layer_norm3(tokens + self.mlp(tokens))
        cells = self.layer_norm4(cells + self.cross_attn_image_to_token(keys, tokens + prompts, tokens, padding))
        return tokens, cells


class TwoWayTransformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList([_Block(is_first=True), _Block(is_first=False)])
        self.final_attn_token_to_image = _Attention()
        self.layer_norm_final_attn = nn.LayerNorm(WIDTH)

    def forward(self, prompts: Tensor, cells: Tensor, positions: Tensor, padding: Tensor) -> tuple[Tensor, Tensor]:
        """`prompts` and `cells` are (batch, count, WIDTH). `padding` is added to each prompt's attention scores."""
        tokens = prompts
        for layer in self.layers:
            tokens, cells = layer(tokens, cells, prompts, positions, padding)
        tokens = tokens + self.final_attn_token_to_image(tokens + prompts, cells + positions, cells)
        return self.layer_norm_final_attn(tokens), cells
