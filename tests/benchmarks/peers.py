"""The two networks that the crack hash is compared with, written out so that torchvision is not needed."""

import io
import warnings

import torch
from torch import nn


class _Residual(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
        self.downsample = nn.Sequential(*shortcut[: 2 * (stride > 1)])

    def forward(self, x):
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


class ResNet18(nn.Module):
    """On one gray channel. Its layers are named as in timm's weights."""

    def __init__(self):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(1, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(_Residual(max(64, width // 2), width), _Residual(width, width))
            for width in (64, 128, 256, 512)
        )
        self.fc = nn.Linear(512, 1)

    def forward(self, x):
        x = nn.functional.max_pool2d(self.bn1(self.conv1(x)).relu(), 3, 2, 1)
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean(dim=(2, 3)))[:, 0]

    def pretrained(self):
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
        weights["conv1.weight"] = weights["conv1.weight"].sum(dim=1, keepdim=True)
        self.load_state_dict(weights | {"fc.weight": self.fc.weight, "fc.bias": self.fc.bias})
        return self


def _unit(inputs, outputs, kernel, stride=1, groups=1, activation=nn.Identity):
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), activation())


class _Inverted(nn.Module):
    def __init__(self, inputs, kernel, inner, outputs, squeezed, activation, stride):
        super().__init__()
        expand = [_unit(inputs, inner, 1, activation=activation)] if inner != inputs else []
        self.body = nn.Sequential(*expand, _unit(inner, inner, kernel, stride, inner, activation))
        self.gate = squeezed and nn.Sequential(
            nn.AdaptiveAvgPool2d(1), nn.Conv2d(inner, squeezed, 1), nn.ReLU(), nn.Conv2d(squeezed, inner, 1)
        )
        self.project = _unit(inner, outputs, 1)

    def forward(self, x):
        y = self.body(x)
        y = self.project(y * nn.functional.hardsigmoid(self.gate(y)) if self.gate else y)
        return x + y if x.shape == y.shape else y


def mobilenet_v3_small():
    """On one gray channel, with random weights: only its speed is compared."""
    relu, swish = nn.ReLU, nn.Hardswish
    blocks = [
        (16, 3, 16, 16, 8, relu, 2),
        (16, 3, 72, 24, 0, relu, 2),
        (24, 3, 88, 24, 0, relu, 1),
        (24, 5, 96, 40, 24, swish, 2),
        *[(40, 5, 240, 40, 64, swish, 1)] * 2,
        (40, 5, 120, 48, 32, swish, 1),
        (48, 5, 144, 48, 40, swish, 1),
        (48, 5, 288, 96, 72, swish, 2),
        *[(96, 5, 576, 96, 144, swish, 1)] * 2,
    ]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(576, 1024), swish(), nn.Linear(1024, 1)]
    return nn.Sequential(
        _unit(1, 16, 3, 2, activation=swish),
        *(_Inverted(*block) for block in blocks),
        _unit(96, 576, 1, activation=swish),
        *head,
    )


def to_onnx(network, batch):
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        tiles = (torch.zeros(batch, 1, 256, 256),)
        torch.onnx.export(network.eval(), tiles, file, input_names=["tiles"], opset_version=17, dynamo=False)
    return file.getvalue()
