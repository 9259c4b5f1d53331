"""Exports timm's MobileNetV3-Small, with a batch of any size, to the file that is named."""

import sys
import warnings

import timm
import torch

warnings.simplefilter("ignore", DeprecationWarning)  # of this exporter, which needs no further package
torch.onnx.export(
    timm.create_model("mobilenetv3_small_100.lamb_in1k", pretrained=True, exportable=True).eval(),
    (torch.zeros(1, 3, 224, 224),),
    sys.argv[1],
    input_names=["image"],
    output_names=["logits"],
    dynamic_axes={"image": {0: "rows"}, "logits": {0: "rows"}},
    dynamo=False,
)
