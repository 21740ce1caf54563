"""Small parts that several networks share."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional as F


class FeedForward(nn.Module):
    """Parameter names follow SAM's checkpoint."""

    def __init__(self, inputs: int, width: int, outputs: int, depth: int, activation: Callable[[Tensor], Tensor]):
        super().__init__()
        self.activation = activation
        self.proj_in = nn.Linear(inputs, width)
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(depth - 2))
        self.proj_out = nn.Linear(width, outputs)

    def forward(self, x: Tensor) -> Tensor:
        for layer in (self.proj_in, *self.layers):
            x = self.activation(layer(x))
        output: Tensor = self.proj_out(x)
        return output


class Residual(nn.Module):
    def __init__(self, channels: int, dilation: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 3, padding=dilation, dilation=dilation)
        self.mix = nn.Conv2d(channels, channels, 1)

    def forward(self, maps: Tensor) -> Tensor:
        output: Tensor = maps + self.mix(F.gelu(self.conv(normed(maps))))
        return output


def normed(maps: Tensor) -> Tensor:
    """Each cell's channels, standardised."""
    return channels_first(F.layer_norm(channels_last(maps), maps.shape[1:2]))


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """At a few hundred tokens, plain products beat the CPU's fused attention."""
    weights: Tensor = ((query * query.shape[-1] ** -0.5) @ key.mT).softmax(-1)
    return weights @ value


def frozen(tensor: Tensor) -> nn.Parameter:
    return nn.Parameter(tensor.contiguous(), requires_grad=False)


def conv_relu(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, 3, stride, padding=dilation, dilation=dilation)
    nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
    return nn.Sequential(conv, nn.ReLU(inplace=True))


def doubled(maps: Tensor) -> Tensor:
    return F.interpolate(maps, scale_factor=2.0, mode="bilinear")


def channels_first(maps: Tensor) -> Tensor:
    return maps.permute(0, 3, 1, 2)


def channels_last(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1)


def zero_conv(inputs: int, outputs: int) -> nn.Conv2d:
    """A new branch's last layer, so that training starts from the answers that there were without it."""
    conv = nn.Conv2d(inputs, outputs, 1)
    for parameter in conv.parameters():
        nn.init.zeros_(parameter)
    return conv
