"""Films a square that moves left, right, up or down, into clips/<direction>/. It needs the ffmpeg program."""

import random
import subprocess
from pathlib import Path

DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
VIDEOS_EACH = 8

draw = random.Random(0)
for name, (dx, dy) in DIRECTIONS.items():
    folder = Path(__file__).parent / "clips" / name
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(VIDEOS_EACH):
        speed, x, y = draw.uniform(1.5, 3), draw.randrange(64), draw.randrange(64)
        place = f"x='mod({x}+{dx * speed}*n+640,64)-8':y='mod({y}+{dy * speed}*n+640,64)-8'"
        graph = (
            f"color=0x{draw.randrange(1 << 24) & 0x3F3F3F:06x}:s=64x64[a];color=white:s=16x16[b];[a][b]overlay={place}"
        )
        output = ["-frames:v", "96", "-pix_fmt", "yuv420p", "-g", "24", str(folder / f"{number}.mp4")]
        subprocess.run(["ffmpeg", "-y", "-v", "error", "-f", "lavfi", "-i", graph, *output], check=True)
