"""Each peer's quickest ways to the yolo tensor: from a frame's planes, and from a video.

All of them write into one tensor whose padding is written once, and work on one thread. Each imports only its own
library, since memory is measured too.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from av import VideoFrame
    from nvidia.dali.pipeline import DataNode
    from torch import Tensor

SIDE, PADDING, SCALE = 640, 114, np.float32(1 / 255)
HUGE_PAGE = 2 << 20

# Y, U and V, or R, G and B.
Planes = Sequence[np.ndarray] | np.ndarray


class Canvas:
    """The tensor for a frame that is wider than it is high."""

    def __init__(self, width: int, height: int) -> None:
        self.scale = SIDE / width
        self.height = round(height * self.scale)
        self.top = (SIDE - self.height) // 2
        # NumPy asks for huge pages, as streamd does, but only gets those that lie wholly within an array.
        memory = np.empty(4 * HUGE_PAGE, np.uint8)
        self.tensor = np.ndarray((3, SIDE, SIDE), np.float32, memory, -memory.ctypes.data % HUGE_PAGE)
        self.tensor[:] = PADDING * SCALE
        self.content = self.tensor[:, self.top : self.top + self.height]

    def fill(self, planes: Planes) -> None:
        """This is as quick as OpenCV's addWeighted, LUT and multiply, and quicker than its blobFromImage."""
        for plane, to in zip(planes, self.content, strict=True):
            np.multiply(plane, SCALE, out=to)


class OpenCV:
    """Keeps every picture on the way, so that nothing is allocated."""

    def __init__(self, canvas: Canvas) -> None:
        import cv2

        cv2.setNumThreads(1)
        self.cv2, self.canvas = cv2, canvas
        self.whole = np.empty(0, np.uint8)  # OpenCV replaces it with one of the right size
        self.packed = np.empty((canvas.height, SIDE, 3), np.uint8)
        self.planes = list(np.empty((3, canvas.height, SIDE), np.uint8))
        self.i420 = np.empty((canvas.height * 3 // 2, SIDE), np.uint8)
        self.yuv = planes_of(self.i420)

    def from_bgr(self, picture: np.ndarray) -> None:
        if picture.shape != self.packed.shape:
            picture = self.cv2.resize(picture, (SIDE, self.canvas.height), self.packed)
        self.canvas.fill(self.cv2.split(picture, self.planes)[::-1])

    def convert_first(self, i420: np.ndarray) -> None:
        self.whole = self.cv2.cvtColor(i420, self.cv2.COLOR_YUV2BGR_I420, self.whole)
        self.from_bgr(self.whole)

    def resize_first(self, yuv: Planes) -> None:
        """Converts far fewer pixels, and is wrong at coloured edges."""
        for plane, to in zip(yuv, self.yuv, strict=True):
            self.cv2.resize(plane, to.shape[::-1], to)
        self.from_bgr(self.cv2.cvtColor(self.i420, self.cv2.COLOR_YUV2BGR_I420, self.packed))


def planes_of(i420: np.ndarray) -> Planes:
    height = len(i420) * 2 // 3
    return i420[:height], *i420[height:].reshape(2, height // 2, -1)


def views(frame: "VideoFrame") -> Planes:
    """Unlike to_ndarray, this copies nothing."""
    return [np.ndarray((p.height, p.width), np.uint8, p, strides=(p.line_size, 1)) for p in frame.planes]


def swscale(canvas: Canvas, *formats: str) -> Callable[["VideoFrame"], None]:
    """Resizes to the first format, and converts to each further one. Kept reformatters keep their tables."""
    from av.video.reformatter import VideoReformatter

    steps = [
        partial(VideoReformatter().reformat, width=SIDE, height=canvas.height, format=name, threads=1)
        for name in formats
    ]

    def run(frame: "VideoFrame") -> None:
        for step in steps:
            frame = step(frame, interpolation="FAST_BILINEAR")
        green, blue, red = views(frame)
        canvas.fill([red, green, blue])

    return run


def torchvision(canvas: Canvas) -> Callable[["Tensor"], None]:
    """Takes channels-last uint8, its quickest kind."""
    import torch
    from torchvision.transforms.v2.functional import resize

    torch.set_num_threads(1)
    return lambda rgb: canvas.fill(resize(rgb, [canvas.height, SIDE], antialias=False).numpy())


def dali_shrink(canvas: Canvas, pictures: "DataNode") -> "DataNode":
    from nvidia.dali import fn, types

    return fn.resize(pictures, size=(canvas.height, SIDE), interp_type=types.INTERP_LINEAR, antialias=False)


# Without a queue nothing is done ahead, so each frame's time is its own.
DALI = {"batch_size": 1, "num_threads": 1, "device_id": None, "exec_async": False, "exec_pipelined": False}


def frame_ways(canvas: Canvas) -> dict[str, Callable[[np.ndarray], None]]:
    """Returns functions of an I420 picture, by "peer/setting"."""
    import av
    import cv2
    import torch
    from nvidia.dali import fn, pipeline_def

    opencv, shrink = OpenCV(canvas), torchvision(canvas)

    def rgb(i420: np.ndarray) -> np.ndarray:
        """torchvision has no conversion from YUV, and DALI's is only for 4:4:4, and slower than this."""
        opencv.whole = cv2.cvtColor(i420, cv2.COLOR_YUV2RGB_I420, opencv.whole)
        return opencv.whole

    def by_pyav(*formats: str) -> Callable[[np.ndarray], None]:
        run = swscale(canvas, *formats)
        return lambda i420: run(av.VideoFrame.from_numpy_buffer(i420, "yuv420p"))

    pipeline = pipeline_def(**DALI)(lambda: dali_shrink(canvas, fn.external_source(name="rgb", no_copy=True)))()

    def by_dali(i420: np.ndarray) -> None:
        picture = rgb(i420)
        if canvas.scale != 1:
            picture = np.asarray(pipeline.run(rgb=picture[None])[0][0])
        canvas.fill(picture.transpose(2, 0, 1))

    return {
        "OpenCV/converts, then resizes": opencv.convert_first,
        "OpenCV/resizes the planes, then converts": lambda i420: opencv.resize_first(planes_of(i420)),
        "PyAV/fast_bilinear to gbrp": by_pyav("gbrp"),
        "PyAV/fast_bilinear to yuv420p, then gbrp": by_pyav("yuv420p", "gbrp"),
        "torchvision/after OpenCV's conversion": lambda i420: shrink(torch.from_numpy(rgb(i420)).permute(2, 0, 1)),
        "DALI/after OpenCV's conversion": by_dali,
    }


def options_for(source: str) -> dict[str, str]:
    """A camera is probed as briefly as can be, and its frames are not kept waiting."""
    live = {"rtsp_transport": "tcp", "probesize": "32", "fpsprobesize": "0", "flags": "low_delay", "max_delay": "0"}
    return live if source.startswith("rtsp:") else {}


def opencv(source: str, canvas: Canvas, is_wanted: Callable[[np.ndarray], bool] | None = None) -> Iterator[None]:
    """VideoCapture gives no way to the chroma planes, so it converts at full size."""
    os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "|".join(map(";".join, options_for(source).items()))
    os.environ["OPENCV_FFMPEG_IS_THREAD_SAFE"] = "1"  # or else cameras open one after the other
    way, frame = OpenCV(canvas), None
    capture = way.cv2.VideoCapture(source, way.cv2.CAP_FFMPEG, [way.cv2.CAP_PROP_N_THREADS, 1])
    while (frame := capture.read(frame)[1]) is not None:
        if is_wanted is None or is_wanted(frame[..., 1]):
            way.from_bgr(frame)
            yield


def pyav(source: str, canvas: Canvas, is_wanted: Callable[[np.ndarray], bool] | None = None) -> Iterator[None]:
    """swscale's conversion is quickest as a step of its own. OpenCV on the planes is slower."""
    import av

    container = av.open(source, options=options_for(source))
    container.streams.video[0].thread_count = 1
    frames = container.decode(video=0)
    wanted = frames if is_wanted is None else (frame for frame in frames if is_wanted(views(frame)[0]))
    return map(swscale(canvas, "yuv420p", "gbrp"), wanted)


def torchcodec(source: str, canvas: Canvas) -> Iterator[None]:
    """Its own Resize is slower than torchvision's, and so is torch's arithmetic on its raw planes."""
    from torchcodec.decoders import VideoDecoder

    return map(torchvision(canvas), VideoDecoder(source, seek_mode="approximate", num_ffmpeg_threads=1))


def dali(source: str, canvas: Canvas) -> Iterator[None]:
    """Longer sequences and the dynamic executor gain nothing, and inputs.video is slower."""
    from nvidia.dali import fn, pipeline_def

    @pipeline_def(**DALI)  # type: ignore[untyped-decorator]
    def graph() -> "DataNode":
        frames = fn.experimental.readers.video(device="cpu", filenames=[source], sequence_length=1)
        return frames if canvas.scale == 1 else dali_shrink(canvas, frames)

    pipeline = graph()
    while True:
        canvas.fill(np.asarray(pipeline.run()[0][0])[0].transpose(2, 0, 1))
        yield


# Each fills the canvas with one frame after another.
READERS: dict[str, Callable[[str, Canvas], Iterator[None]]]
READERS = {"OpenCV": opencv, "PyAV": pyav, "torchcodec": torchcodec, "DALI": dali}
