"""Films a square that moves left, right, up or down, for the other scripts here. It needs the av package."""

import json
import random
from pathlib import Path

import av
import numpy as np

DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
FOLDER = Path(__file__).parent / "clips"
HEIGHT, FRAMES = 64, 96
# Each set's videos of one direction, and their width.
SETS = {"train": (8, 64), "val": (2, 96)}

draw = random.Random(0)


def film(path: Path, width: int, dx: int, dy: int) -> None:
    speed, x, y = draw.uniform(1.5, 3), width // 2 + draw.randrange(-24, 8), draw.randrange(HEIGHT)
    scene = np.full((HEIGHT, width, 3), [draw.randrange(64) for _ in "rgb"], np.uint8)
    scene[:16, :16] = 255
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as file:
        video = file.add_stream("libx264", rate=25, width=width, height=HEIGHT, options={"g": "24"})
        for n in range(FRAMES):
            picture = np.roll(scene, (round(y + dy * speed * n), round(x + dx * speed * n)), axis=(0, 1))
            file.mux(video.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        file.mux(video.encode())


captions = []
for part, (count, width) in SETS.items():
    for direction, (dx, dy) in DIRECTIONS.items():
        for number in range(count):
            name = f"{part}/{direction}/{number}.mp4"
            film(FOLDER / name, width, dx, dy)
            captions.append({"video": name, "caption": f"A white square moves {direction}."})
(FOLDER / "captions.jsonl").write_text("".join(json.dumps(caption) + "\n" for caption in captions))
