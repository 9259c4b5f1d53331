"""The small clip classifier that the other scripts train and use."""

from pathlib import Path

from torch import nn

FOLDER = Path(__file__).parent
WEIGHTS = FOLDER / "model.pt"


def new_model(classes: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv3d(3, 16, 3, stride=(1, 2, 2)),
        nn.ReLU(),
        nn.Conv3d(16, 32, 3, stride=(1, 2, 2)),
        nn.AdaptiveMaxPool3d(1),
        nn.Flatten(),
        nn.Linear(32, classes),
    )
