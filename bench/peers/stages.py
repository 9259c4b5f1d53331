"""OpenCV's and torchvision's ways to do each benchmark's work, on one core.

It reads a JSON request from each line of its input, and answers with a line:
  {"load": NAME, ...}  prepares a case, and returns how far each peer's result is from the reference
  {"boxes": …}         prepares nms, and returns the boxes that each peer keeps
  {"turn": N}          returns each peer's nanoseconds for N frames
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any, TypeAlias

import cv2
import numpy as np
import torch
from numpy.typing import ArrayLike
from torchvision import ops
from torchvision.transforms import InterpolationMode as Mode
from torchvision.transforms.v2 import functional as tv

cv2.setNumThreads(1)
torch.set_num_threads(1)

# What a random stage has drawn, as JSON.
Drawn: TypeAlias = Any
Result: TypeAlias = np.ndarray | torch.Tensor
Conversion = Callable[[np.ndarray], np.ndarray]
Transform = Callable[[torch.Tensor, Drawn], torch.Tensor]
Peer = Callable[[np.ndarray, Drawn], Result]
Peers = dict[str, Peer]

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
YUV = [[0.299, 0.587, 0.114], [-0.14714119, -0.28886916, 0.43601035], [0.61497538, -0.51496512, -0.10001026]]
YIQ = [[0.299, 0.587, 0.114], [0.59590059, -0.27455667, -0.32134392], [0.2115, -0.52273617, 0.31119955]]


def rgb(i420: np.ndarray) -> np.ndarray:
    picture: np.ndarray = cv2.cvtColor(i420, cv2.COLOR_YUV2RGB_I420)
    return picture


def on_pixels(transform: Transform) -> Peer:
    """Gives torchvision a channels-last picture without a copy, and takes a contiguous one back."""
    return lambda x, d: transform(torch.from_numpy(x).permute(2, 0, 1), d).permute(1, 2, 0).contiguous()


def on_planes(transform: Transform) -> Peer:
    return lambda x, d: transform(torch.from_numpy(x), d).contiguous()


def planes_of(x: np.ndarray) -> np.ndarray:
    out = np.empty((3, *x.shape[:2]), x.dtype)
    cv2.split(x, list(out))
    return out


def imagenet_opencv(x: np.ndarray, _: Drawn) -> np.ndarray:
    # INTER_AREA is as near as OpenCV comes to an antialiased resize.
    small = cv2.resize(rgb(x), (455, 256), interpolation=cv2.INTER_AREA)[16:240, 116:340]
    out = np.empty((3, 224, 224), np.float32)
    for plane, to, mean, std in zip(cv2.split(small), out, MEAN, STD, strict=True):
        cv2.addWeighted(plane, 1 / 255 / std, plane, 0, -mean / std, to, cv2.CV_32F)
    return out


def imagenet_torchvision(x: np.ndarray, _: Drawn) -> torch.Tensor:
    small = tv.center_crop(tv.resize(torch.from_numpy(rgb(x)).permute(2, 0, 1), 256), 224).contiguous()
    return tv.normalize(tv.to_dtype(small, torch.float32, scale=True), MEAN, STD, inplace=True)


def affine(mode: Mode, flag: int, convert: Conversion = lambda x: x) -> Peers:
    def opencv(x: np.ndarray, d: Drawn) -> Result:
        x = convert(x)
        h, w = x.shape[:2]
        matrix = cv2.getRotationMatrix2D(((w - 1) / 2, (h - 1) / 2), -d["angle"], d["scale"])
        matrix[:, 2] += d["translate"]
        return cv2.warpAffine(x, matrix, (w, h), flags=flag)

    warp = on_pixels(lambda x, d: tv.affine(x, d["angle"], d["translate"], d["scale"], d["shear"], mode))
    return {"opencv": opencv, "torchvision": lambda x, d: warp(convert(x), d)}


def resize(
    width: int, height: int, flag: int | None = None, mode: Mode | None = None, antialias: bool = False
) -> Peers:
    peers: Peers = {}
    if flag is not None:
        peers["opencv"] = lambda x, _: cv2.resize(x, (width, height), interpolation=flag)
    if mode:
        peers["torchvision"] = on_pixels(lambda x, _: tv.resize(x, [height, width], mode, antialias=antialias))
    return peers


def letterbox(x: np.ndarray, _: Drawn) -> np.ndarray:
    out = np.empty((640, 640, 3), np.uint8)
    out[:140] = out[500:] = 114
    cv2.resize(x, (640, 360), out[140:500])
    return out


def resized_crop(x: torch.Tensor, d: Drawn) -> torch.Tensor:
    return tv.resized_crop(x, d["y"], d["x"], d["height"], d["width"], [224, 224])


def jitter(x: torch.Tensor, d: Drawn) -> torch.Tensor:
    for name in d["order"]:
        x = getattr(tv, "adjust_" + name)(x, d[name])
    return x


def tiles(x: np.ndarray, _: Drawn) -> np.ndarray:
    return np.stack([x[y : y + 600, left : left + 1067] for y in (0, 480) for left in (0, 853)])


def flip(code: int, function: Callable[[torch.Tensor], torch.Tensor]) -> Peers:
    return {"opencv": lambda x, _: cv2.flip(x, code), "torchvision": on_pixels(lambda x, _: function(x))}


def cast(dtype: torch.dtype, opencv: Conversion | None = None) -> Peers:
    peers = {"torchvision": on_planes(lambda x, _: tv.to_dtype(x, dtype, scale=True))}
    return peers | ({"opencv": lambda x, _: opencv(x)} if opencv else {})


def color(code: int) -> Peers:
    return {"opencv": lambda x, _: cv2.cvtColor(x, code)}


def mix(matrix: ArrayLike) -> Peers:
    matrix = np.asarray(matrix, np.float32)
    return {"opencv": lambda x, _: cv2.transform(x, matrix)}


def normalize_planes(x: np.ndarray, _: Drawn) -> np.ndarray:
    out = np.empty_like(x)
    for plane, to, mean, std in zip(x, out, MEAN, STD, strict=True):
        cv2.addWeighted(plane, 1 / std, plane, 0, -mean / std, to)
    return out


STANDARDIZE = np.c_[np.diag(1 / np.array(STD)), -np.array(MEAN) / STD]
GRAY = color(cv2.COLOR_RGB2GRAY) | {"torchvision": on_pixels(lambda x, _: tv.rgb_to_grayscale(x))}
TO_PLANES: Peers = {"opencv": lambda x, _: planes_of(x), "torchvision": on_planes(lambda x, _: x.permute(2, 0, 1))}
TO_PIXELS: Peers = {
    "opencv": lambda x, _: cv2.merge(list(x)),
    "torchvision": on_planes(lambda x, _: x.permute(1, 2, 0)),
}
BILINEAR = affine(Mode.BILINEAR, cv2.INTER_LINEAR)

CASES: dict[str, Peers] = {
    "imagenet": {"opencv": imagenet_opencv, "torchvision": imagenet_torchvision},
    "random_affine": affine(Mode.BILINEAR, cv2.INTER_LINEAR, rgb),
    "random_affine_nearest": affine(Mode.NEAREST, cv2.INTER_NEAREST, rgb),
    "yuv_to_rgb": {"opencv": lambda x, _: rgb(x)},
    "bilinear_3to1": resize(640, 360, cv2.INTER_LINEAR, Mode.BILINEAR),
    "bilinear_2to1": resize(960, 540, cv2.INTER_LINEAR, Mode.BILINEAR),
    "bilinear": resize(796, 448, cv2.INTER_LINEAR, Mode.BILINEAR),
    "bilinear_up": resize(2560, 1440, cv2.INTER_LINEAR, Mode.BILINEAR),
    "nearest": resize(796, 448, cv2.INTER_NEAREST, Mode.NEAREST),
    "bicubic": resize(796, 448, cv2.INTER_CUBIC, Mode.BICUBIC),
    "bicubic_up": resize(2560, 1440, cv2.INTER_CUBIC, Mode.BICUBIC),
    "area": resize(796, 448, cv2.INTER_AREA),
    "area_3to1": resize(640, 360, cv2.INTER_AREA),
    "area_2to1": resize(960, 540, cv2.INTER_AREA),
    "antialias": resize(796, 448, mode=Mode.BILINEAR, antialias=True),
    "antialias_bicubic": resize(796, 448, mode=Mode.BICUBIC, antialias=True),
    "letterbox": {"opencv": letterbox},
    "crop": {"opencv": lambda x, _: cv2.copyTo(x[100:820, 301:1581], None)}
    | {"torchvision": on_pixels(lambda x, _: tv.crop(x, 100, 301, 720, 1280))},
    "tile": {"numpy": tiles},
    "flip_horizontal": flip(1, tv.horizontal_flip),
    "flip_vertical": flip(0, tv.vertical_flip),
    "affine": BILINEAR,
    "affine_nearest": affine(Mode.NEAREST, cv2.INTER_NEAREST),
    "random_resized_crop": {"torchvision": on_pixels(resized_crop)},
    "color_jitter": {"torchvision": on_planes(jitter)},
    "bgr": color(cv2.COLOR_RGB2BGR),
    "gray": GRAY,
    "to_float32": cast(torch.float32, lambda x: cv2.addWeighted(x, 1 / 255, x, 0, 0, dtype=cv2.CV_32F)),
    "to_float16": cast(torch.float16),
    "to_int16": cast(torch.int16),
    "to_int64": cast(torch.int64),
    "to_float64": cast(torch.float64),
    "to_nchw": TO_PLANES,
    "to_nhwc": TO_PIXELS,
    "float_normalize_nchw": {"opencv": normalize_planes}
    | {"torchvision": on_planes(lambda x, _: tv.normalize(x, MEAN, STD))},
    "float_normalize_nhwc": mix(STANDARDIZE),
    "float_to_uint8": cast(torch.uint8, lambda x: cv2.convertScaleAbs(x, alpha=255)),
    "float_to_float16": cast(torch.float16),
    "float_to_bfloat16": cast(torch.bfloat16),
    "float_to_nchw": TO_PLANES,
    "float_to_nhwc": TO_PIXELS,
    "float_gray": GRAY,
    "float_yuv": mix(YUV) | {"opencv_cvtcolor": color(cv2.COLOR_RGB2YUV)["opencv"]},
    "float_yiq_to_rgb": mix(np.linalg.inv(YIQ)),
    "float_hsv": color(cv2.COLOR_RGB2HSV),  # its hue is in degrees
    "float_hsv_to_rgb": color(cv2.COLOR_HSV2RGB),
    "float_bilinear": resize(416, 416, cv2.INTER_LINEAR, Mode.BILINEAR),
    "float_bicubic": resize(416, 416, cv2.INTER_CUBIC, Mode.BICUBIC),
    "float_flip": flip(1, tv.horizontal_flip),
    "float_affine": BILINEAR,
}


def suppress(request: dict[str, Any]) -> Peers:
    boxes, scores, classes = (
        torch.tensor([box[key] for box in request["boxes"]]) for key in ("Corners", "Score", "Class")
    )
    if classes.any():
        return {"batched_nms": lambda *_: ops.batched_nms(boxes, scores, classes, request["iou"])}
    return {"nms": lambda *_: ops.nms(boxes, scores, request["iou"])}


def read(tensor: dict[str, Any]) -> np.ndarray:
    return np.fromfile(tensor["path"], tensor["dtype"]).reshape(tensor["shape"])


def mean_error(result: Result, want: np.ndarray) -> float:
    values = result if isinstance(result, np.ndarray) else result.double().numpy()
    return float(np.abs(values.ravel().astype(np.float64) - want).mean())


def main() -> None:
    turn = 0
    answer: dict[str, Any]
    for request in map(json.loads, sys.stdin):
        if "load" in request:
            peers, draws = CASES[request["load"]], request["draws"]
            inputs, want = [read(tensor) for tensor in request["inputs"]], read(request["want"])
            answer = {name: mean_error(peer(inputs[0], draws[0]), want) for name, peer in peers.items()}
        elif "boxes" in request:
            peers, inputs, draws = suppress(request), [np.empty(0)], [None]
            answer = {name: peer(inputs[0], draws[0]).tolist() for name, peer in peers.items()}
        else:
            answer = {name: [] for name in peers}
            for name, peer in peers.items():
                for i in range(turn, turn + request["turn"]):
                    start = time.perf_counter_ns()
                    peer(inputs[i % len(inputs)], draws[i % len(draws)])
                    answer[name].append(time.perf_counter_ns() - start)
            turn += request["turn"]
        print(json.dumps(answer), flush=True)


main()
