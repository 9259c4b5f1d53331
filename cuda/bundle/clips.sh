#!/bin/sh
# usage: clips.sh FOLDER
# Writes lossless clips of the pattern that the test driver's stand-in for NVDEC paints.
set -eu
clip() {
    name=$1 pixels=$2 gain=$3
    shift 3
    pattern="lum='$gain*(16+mod(3*X+5*Y+7*N,200))':cb='$gain*(40+mod(7*X+N,150))':cr='$gain*(60+mod(11*Y+N,120))'"
    ffmpeg -nostdin -v error -f lavfi -i "color=s=200x150:r=10:d=2,format=$pixels,geq=$pattern:interpolation=nearest" "$@" "$folder/$name.mp4"
}
folder=$1
# x264's lossless mode is High 4:4:4, which NVDEC may refuse. These stay in High, and lose nothing of the pattern.
h264="-c:v libx264 -x264-params $(cat "$(dirname "$0")/exact.x264")"
hevc="-c:v libx265 -x265-params lossless=1:scenecut=0:log-level=none"
clip pattern-h264 yuv420p 1 $h264 -bsf:v h264_metadata=matrix_coefficients=1:video_full_range_flag=1
clip pattern-h264-cropped yuv420p 1 $h264 -bsf:v h264_metadata=crop_left=6:crop_top=2
clip pattern-hevc yuv420p 1 $hevc
clip pattern-hevc-10bit yuv420p10le 3 $hevc
