"""Scores the trained model as Kinetics is scored: each video by the mean of ten clips by three crops."""

import torch
from network import FOLDER, WEIGHTS, new_model
from streamd_client.torch import Dataset

scores: dict[int | None, torch.Tensor] = {}
truth: dict[int | None, int | None] = {}
with Dataset("val", config=FOLDER / "train.yaml") as data, torch.no_grad():
    model = new_model(len(data.classes)).eval()
    model.load_state_dict(torch.load(WEIGHTS))
    for batch in data:
        for sample, score in zip(batch.samples, model(batch.image).softmax(1), strict=True):
            if not sample.padding:
                scores[sample.row] = scores.get(sample.row, 0) + score
                truth[sample.row] = sample.label

right = sum(int(score.argmax()) == truth[row] for row, score in scores.items())
print(f"{right} of {len(scores)} videos are right")
