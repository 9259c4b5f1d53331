"""Holds each frame of a camera as the yolo tensor, and prints its number and the time."""

import os
import sys
import time


def from_streamd(url):
    import streamd_client

    for message in streamd_client.subscribe("frames.s", url=url):
        yield message.image


def from_opencv(url):
    os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "rtsp_transport;tcp|fflags;nobuffer|flags;low_delay|max_delay;0"
    import cv2

    # Each further thread would hold a frame back.
    capture = cv2.VideoCapture(url, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while (frame := capture.read()[1]) is not None:
        padded = cv2.copyMakeBorder(cv2.resize(frame, (640, 360)), 140, 140, 0, 0, cv2.BORDER_CONSTANT, value=[114] * 3)
        yield cv2.dnn.blobFromImage(padded, 1 / 255, swapRB=True)


for image in {"streamd": from_streamd, "opencv": from_opencv}[sys.argv[1]](sys.argv[2]):
    corner = float(image[0, 1, 144, 4])
    print(round(corner * 219 / 4), time.time_ns(), flush=True)
