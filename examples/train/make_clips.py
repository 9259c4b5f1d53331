"""Films a square that moves left, right, up or down, for the other scripts here. It needs the ffmpeg program."""

import json
import random
import subprocess
from pathlib import Path

DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
FOLDER = Path(__file__).parent / "clips"
# Each set's videos of one direction, and their width.
SETS = {"train": (8, 64), "val": (2, 96)}

draw = random.Random(0)


def film(path: Path, width: int, dx: int, dy: int) -> None:
    speed, x, y = draw.uniform(1.5, 3), width // 2 + draw.randrange(-16, 16), draw.randrange(64)
    place = f"x='mod({x}+{dx * speed}*n+{10 * width},{width})-8':y='mod({y}+{dy * speed}*n+640,64)-8'"
    dark = draw.randrange(1 << 24) & 0x3F3F3F
    graph = f"color=0x{dark:06x}:s={width}x64[a];color=white:s=16x16[b];[a][b]overlay={place}"
    path.parent.mkdir(parents=True, exist_ok=True)
    output = ["-frames:v", "96", "-pix_fmt", "yuv420p", "-g", "24", str(path)]
    subprocess.run(["ffmpeg", "-y", "-v", "error", "-f", "lavfi", "-i", graph, *output], check=True)


captions = []
for part, (count, width) in SETS.items():
    for direction, (dx, dy) in DIRECTIONS.items():
        for number in range(count):
            name = f"{part}/{direction}/{number}.mp4"
            film(FOLDER / name, width, dx, dy)
            captions.append({"video": name, "caption": f"A white square moves {direction}."})
(FOLDER / "captions.jsonl").write_text("".join(json.dumps(caption) + "\n" for caption in captions))
