"""Taking boxes that were annotated in a source frame into an augmented image."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from ._message import Sample

Points = NDArray[np.float64]

HAIR = 0.002  # in the frame's pixels: an overlap this thin is rounding, and the box only touches the edge


def read_boxes(boxes: ArrayLike) -> Points:
    given = np.asarray(boxes, np.float64)
    if given.size and given.shape[-1:] != (4,):
        raise ValueError(f"a box is x1, y1, x2, y2, and these have the shape {given.shape}")
    return given.reshape(-1, 4)


def corners_of(boxes: Points) -> Points:
    """Goes round each box."""
    return boxes[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]


def into_image(points: Points, sample: "Sample") -> Points:
    to_source = np.reshape(sample.to_source, (2, 3))
    moved: Points = (points - to_source[:, 2]) @ np.linalg.inv(to_source[:, :2]).T
    return moved


def image_box(layout: str, shape: Sequence[int]) -> Points:
    return np.array([0, 0, shape[layout.index("w")], shape[layout.index("h")]], np.float64)


def enclose(corners: Points, limits: Points) -> NDArray[np.float32]:
    corners = corners.clip(limits[:2], limits[2:])
    return np.hstack([corners.min(1), corners.max(1)]).astype(np.float32)


def bounds(points: Points) -> Points:
    return np.hstack([points.min(0), points.max(0)])


def cut(polygon: Points, box: Points) -> Points:
    """Returns the part of a convex polygon that lies in a box."""
    points = polygon.tolist()
    for side, edge in enumerate(box.tolist()):
        depths = [(point[side % 2] - edge) * (1 if side < 2 else -1) for point in points]
        inside = []
        for i, (x, y) in enumerate(points):
            if (depths[i] >= 0) != (depths[i - 1] >= 0):
                share = depths[i] / (depths[i] - depths[i - 1])
                inside.append([x + share * (points[i - 1][0] - x), y + share * (points[i - 1][1] - y)])
            if depths[i] >= 0:
                inside.append([x, y])
        points = inside
    return np.array(points, np.float64).reshape(-1, 2)


def has_area(polygon: Points) -> bool:
    if len(polygon) < 3:
        return False
    x, y = (polygon - polygon[0]).T
    area = abs(x[:-1] @ y[1:] - y[:-1] @ x[1:]) / 2
    return bool(area > HAIR * np.ptp(polygon, axis=0).max())


def map_boxes(boxes: ArrayLike, sample: "Sample", layout: str, shape: Sequence[int]) -> NDArray[np.float32]:
    """Returns the upright box around each, clipped to the image."""
    return enclose(into_image(corners_of(read_boxes(boxes)), sample), image_box(layout, shape))


def map_and_keep(
    boxes: ArrayLike, sample: "Sample", layout: str, shape: Sequence[int]
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Is map_boxes that also clips away padding, and tells of which boxes the image shows a part."""
    corners, limits = corners_of(read_boxes(boxes)), image_box(layout, shape)
    frame = corners_of(np.array([0, 0, sample.width, sample.height], np.float64))
    shown = cut(into_image(np.array(sample.visible or frame, np.float64), sample), limits)
    if len(shown):
        limits = bounds(shown)
    to_source = np.reshape(sample.to_source, (2, 3))
    shown = shown @ to_source[:, :2].T + to_source[:, 2]
    # In the frame a box is upright. The one around a turned box may reach into the image though the object does not.
    kept = [has_area(cut(shown, bounds(each))) for each in corners]
    return enclose(into_image(corners, sample), limits), np.array(kept, np.bool_)
