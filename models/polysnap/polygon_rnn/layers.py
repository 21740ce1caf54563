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
