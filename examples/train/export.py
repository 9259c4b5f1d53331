"""Writes the trained model as ONNX, and the names of its classes, for camera.yaml. It needs the onnx package."""

import torch
from network import FOLDER, WEIGHTS, new_model
from streamd_client.torch import Dataset

with Dataset("val", config=FOLDER / "train.yaml") as data:
    model = new_model(len(data.classes)).eval()
    model.load_state_dict(torch.load(WEIGHTS))
    clips, _ = next(iter(data))
    torch.onnx.export(model, (clips[:1],), FOLDER / "model.onnx", input_names=["image"], dynamo=False)
    (FOLDER / "classes.txt").write_text("\n".join(data.classes) + "\n")
