"""Takes files or cameras to tensors or boxes with a peer, or takes part in streamd's doing so.

For each frame it prints the number of its source, a value and the time. The value is how many boxes the frame has,
the number in its corner, or for a model that sleeps its age in milliseconds.
"""

import argparse
import os
import signal
import threading
import time

import numpy as np
from detector import REPLIES, find_boxes
from gated import GATED
from yolo import READERS as UNGATED
from yolo import Canvas

READERS = UNGATED | GATED


def tell(source: int, value: int) -> None:
    os.write(1, b"%d %d %d\n" % (source, value, time.time_ns()))


def corner(tensor: np.ndarray, top: int) -> int:
    return sum(1 << bit for bit, value in enumerate(tensor[1, top + 8, 8:80:16].tolist()) if value > 0.5)


def read(args: argparse.Namespace, source: int) -> None:
    canvas = Canvas(*args.size)
    for index, _ in enumerate(READERS[args.role](args.sources[source], canvas)):
        tell(source, len(find_boxes(args.reply, canvas)) if args.reply else corner(canvas.tensor, canvas.top))
        if args.save and index == int(args.save[0]):
            canvas.tensor.tofile(args.save[1])
            signal.raise_signal(signal.SIGSTOP)


def subscribe(args: argparse.Namespace) -> None:
    import streamd_client

    top = Canvas(*args.size).top
    for message in streamd_client.subscribe("detections.*" if args.reply else "frames.*", url=args.sources[0]):
        tell(int(message.samples[0].stream), len(message.boxes) if args.reply else corner(message.image[0], top))


def serve(args: argparse.Namespace) -> None:
    import streamd_client

    streamd_client.serve("model", lambda _: REPLIES[args.reply](), url=args.sources[0])


def sleep(args: argparse.Namespace) -> None:
    import streamd_client

    url, subject, seconds = args.sources

    def model(request: streamd_client.Message) -> np.ndarray:
        for sample in request.samples:
            tell(int(sample.stream), (time.time_ns() - (sample.arrival_ns or 0)) // 1_000_000)
        time.sleep(float(seconds))
        return np.zeros((len(request.samples), 1, 6), np.float32)

    streamd_client.serve(subject, model, url=url)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("role", choices=[*READERS, "subscribe", "serve", "sleep"])
    parser.add_argument("sources", nargs="+", help="files or cameras for a peer, and otherwise the NATS server")
    parser.add_argument("--size", type=lambda text: [*map(int, text.split("x"))], required=True)
    parser.add_argument("--reply", choices=REPLIES, help="what the model returns, if there is one")
    parser.add_argument("--save", nargs=2, metavar=("FRAME", "FILE"), help="saves that tensor, and pauses")
    args = parser.parse_args()
    if args.role not in READERS:
        return {"subscribe": subscribe, "serve": serve, "sleep": sleep}[args.role](args)
    # The libraries work without the GIL, so threads cost less than processes.
    for source in range(1, len(args.sources)):
        threading.Thread(target=read, args=[args, source], daemon=True).start()
    read(args, 0)


main()
