"""Export one of timm's classifiers for the onnx stage, with a batch of any size, and the names of its classes."""

import argparse
from pathlib import Path

import timm
import torch

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", type=Path, help="the .onnx file to write; the names go beside it, as .names")
parser.add_argument("--model", default="mobilenetv3_small_100.lamb_in1k")
args = parser.parse_args()

model = timm.create_model(args.model, pretrained=True, exportable=True).eval()
torch.onnx.export(
    model,
    (torch.zeros(1, 3, 224, 224),),
    args.file,
    input_names=["image"],
    output_names=["logits"],
    dynamic_axes={"image": {0: "rows"}, "logits": {0: "rows"}},
    dynamo=False,
)
descriptions = timm.data.ImageNetInfo().label_descriptions()
args.file.with_suffix(".names").write_text("".join(text.split(",")[0] + "\n" for text in descriptions), "utf-8")
