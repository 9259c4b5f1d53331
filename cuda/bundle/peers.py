"""Times other libraries on the GPU at a preset, from NV12 frames that are there already.

usage: peers.py yolo|imagenet FRAME WIDTH HEIGHT EXPECTED BATCH BATCHES
Prints each one's name, microseconds a frame, and worst error in levels. None is made to write yolo's padding.
"""

import importlib.util
import statistics
import sys
from collections.abc import Callable

import torch
from torchvision.transforms.v2 import InterpolationMode, functional

Tensor = torch.Tensor
Peer = Callable[[int], object]

preset, frame_path, expected_path = (sys.argv[i] for i in (1, 2, 5))
width, height, batch, batches = (int(sys.argv[i]) for i in (3, 4, 6, 7))
is_yolo = preset == "yolo"
side = 640 if is_yolo else 224
size = [round(height * 640 / width), 640] if is_yolo else [256, 256 * width // height]
rows = min(size[0], side)
top = (side - rows) // 2
frame = torch.from_file(frame_path, size=width * height * 3 // 2, dtype=torch.uint8).cuda().view(1, -1, width)
expected = torch.from_file(expected_path, size=3 * side * side, dtype=torch.float32).cuda().view(3, side, side)
expected = expected[:, top : top + rows]
# So many that none is still in the cache when its turn comes again.
frames = [frame.repeat(batch, 1, 1) for _ in range(batches)]
results = [torch.empty(batch, 3, rows, side, device="cuda") for _ in range(batches)]
# At an odd whole ratio, each of yolo's results is one source pixel.
picks = is_yolo and width % 1280 == 640
mean, deviation = ([0.0] * 3, [1.0] * 3) if is_yolo else ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
LEVELS = 255 * torch.tensor(deviation, device="cuda")[:, None, None]  # in a result of 1
OFFSET = -255 * torch.tensor(mean, device="cuda")[:, None, None] / LEVELS


def planes(nv12: Tensor) -> tuple[Tensor, Tensor]:
    return nv12[:, None, :height], nv12[:, height:].unflatten(2, (-1, 2)).permute(0, 3, 1, 2)


def to_rgb(luma: Tensor, chroma: Tensor) -> Tensor:
    """Half floats halve the traffic, and chroma is spread over its pixels by broadcasting."""
    down, across = chroma.shape[2:]
    tint = torch.nn.functional.conv2d(chroma.half(), MATRIX, BIAS)
    blocks = luma.unflatten(3, (across, -1)).unflatten(2, (down, -1))
    return (
        torch.add(tint[:, :, :, None, :, None], blocks, alpha=255 / 219)
        .clamp_(0, 255)
        .reshape(batch, 3, *luma.shape[2:])
    )


def resize(image: Tensor) -> Tensor:
    if picks:
        return functional.resize(image, size, InterpolationMode.NEAREST_EXACT)
    if is_yolo:
        return functional.resize(image.half(), size, antialias=False)
    return functional.center_crop(functional.resize(image.float(), size, antialias=True), [side, side])


def normalize(image: Tensor, turn: int) -> Tensor:
    if is_yolo:
        return torch.mul(image, 1 / 255, out=results[turn])
    return torch.addcdiv(OFFSET, image.float(), LEVELS, out=results[turn])


def whole(turn: int) -> object:
    return normalize(resize(to_rgb(*planes(frames[turn]))), turn)


def planes_first(turn: int) -> object:
    luma, chroma = planes(frames[turn])
    return normalize(to_rgb(resize(luma), resize(chroma)), turn)


def given_rgb() -> Peer:
    """torchvision has no colour conversion of its own, so this is its part alone."""
    pictures = [to_rgb(*planes(each)).round().byte().contiguous() for each in frames]
    return lambda turn: normalize(resize(pictures[turn]), turn)


def cv_cuda() -> Peer:
    import cvcuda

    stream = cvcuda.as_stream(torch.cuda.current_stream())
    sources = [cvcuda.as_tensor(each[..., None], "NHWC") for each in frames]
    targets = [cvcuda.as_tensor(each, "NCHW") for each in results]
    rgb = cvcuda.as_tensor(torch.empty(batch, height, width, 3, dtype=torch.uint8, device="cuda"), "NHWC")
    filtering = cvcuda.Interp.NEAREST if picks else cvcuda.Interp.LINEAR

    def run(turn: int) -> None:
        cvcuda.cvtcolor_into(rgb, sources[turn], cvcuda.ColorConversion.YUV2RGB_NV12, stream=stream)
        cvcuda.resize_crop_convert_reformat_into(
            targets[turn], rgb, (size[1], size[0]), filtering, (0, 0), scale=1 / 255, stream=stream
        )

    return run


def measure(name: str, peer: Peer) -> None:
    results[0].fill_(torch.nan)
    times = []
    for _ in range(6):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        for turn in range(batches):
            peer(turn)
        end.record()
        end.synchronize()
        times.append(1000 * start.elapsed_time(end) / (batch * batches))
    print(name, statistics.median(times[1:]), (LEVELS * (results[0] - expected)).abs().max().item(), flush=True)


BT601 = torch.tensor([[0, 1.402], [-0.344136, -0.714136], [1.772, 0]], device="cuda") * 255 / 224
MATRIX, BIAS = BT601.half()[..., None, None], (-128 * BT601.sum(1) - 16 * 255 / 219).half()
torch.backends.cudnn.benchmark = True
with torch.inference_mode(), torch.cuda.stream(torch.cuda.Stream()):
    torch.cuda.synchronize()
    measure("torchvision", whole)
    measure("torchvision-planes-first", planes_first)
    measure("torchvision-given-rgb", given_rgb())
    if is_yolo and importlib.util.find_spec("cvcuda"):
        measure("cv-cuda", cv_cuda())
