#!/bin/sh
# usage: camera-clip.sh ENCODER PIXELS FILE
# Writes 3,000 frames of 1080p at a camera's bit rate, for the benchmarks. They are one second over and over.
set -eu
ffmpeg -nostdin -v error -f lavfi -i testsrc2=s=1920x1080:r=30:d=1 -c:v "$1" -pix_fmt "$2" -preset superfast -b:v 4M \
    -x265-params log-level=none -f mp4 "$3.second"
ffmpeg -nostdin -v error -stream_loop 99 -i "$3.second" -c copy "$3"
rm "$3.second"
