"""The backbones' linear layer."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# On x86, torch gives float32 matrix products to MKL and convolutions to oneDNN. Only oneDNN
# uses AVX-512 on AMD processors, where it is about twice as fast.
VIA_ONEDNN = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()


class Linear(nn.Linear):
    """`nn.Linear` over a frozen copy of these weights, and on the CPU run as a 1x1 convolution."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__(weight.shape[1], weight.shape[0], bias is not None, device="meta")
        self.weight = nn.Parameter(weight.detach().clone(), requires_grad=False)
        if bias is not None:
            self.bias = nn.Parameter(bias.detach().clone(), requires_grad=False)

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if not (VIA_ONEDNN and x.is_cpu) or torch.is_autocast_enabled("cpu"):
        return F.linear(x, weight, bias)
    column = x.reshape(1, -1, 1, weight.shape[1]).permute(0, 3, 1, 2)
    # Dilation means nothing to a 1x1 kernel, but keeps torch from handing it back to MKL.
    output = F.conv2d(column, weight[:, :, None, None], bias, dilation=2)
    return output.permute(0, 2, 3, 1).reshape(*x.shape[:-1], len(weight))


def replace_linears(model: nn.Module) -> None:
    for name, layer in list(model.named_modules()):
        if type(layer) is nn.Linear:
            model.set_submodule(name, Linear(layer.weight, layer.bias))
