#!/bin/sh
# usage: pack.sh PREFIX ARCHIVE BINARY...
# Packs the binaries with the libraries that they load from PREFIX. It runs in the root of the checkout.
set -eu
prefix=$1 archive=$2
shift 2
limit=$((60 * 1024 * 1024))
here=$(dirname "$0")
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
bundle=$stage/gpu-bundle

go run ./packaging/stage "$prefix" "$bundle" "$@"
# ICU's tables would be an eighth of the bundle, and only XML in a rare encoding reads them. ICU runs with none.
for tables in "$bundle"/lib/libicudata.so.*; do
    [ -e "$tables" ] || continue
    echo "const char icudt${tables##*.}_dat[64] = {0};" | ${CC:-cc} -x c -shared -nostdlib -Wl,-soname,"${tables##*/}" -o "$tables" -
    echo "In this bundle, lib/${tables##*/} is an empty stand-in for ICU's data." >>"$bundle/NOTICE"
done
mkdir "$bundle/clips"
"$here/clips.sh" "$bundle/clips"
for codec in libx264:yuv420p libx265:yuv420p10le; do
    ffmpeg -nostdin -v error -f lavfi -i testsrc2=s=1920x1080:r=30:d=1 -c:v "${codec%:*}" -pix_fmt "${codec#*:}" -preset veryfast -crf 36 \
        -x265-params log-level=none -y "$stage/second.mp4"
    ffmpeg -nostdin -v error -stream_loop 10 -i "$stage/second.mp4" -c copy "$bundle/clips/lossy-${codec%:*}.mp4" # repeats cost xz nothing
done
cp "$here/run.sh" "$here/peers.py" "$bundle"

tar -C "$stage" --sort=name --owner=0 --group=0 -cf - gpu-bundle | xz --threads=1 --x86 --lzma2=preset=6,dict=64MiB >"$stage/archive"
size=$(wc -c <"$stage/archive")
[ "$size" -le "$limit" ] || { echo "the bundle has $size bytes, over its limit of $limit" >&2; exit 1; }
mv "$stage/archive" "$archive"
echo "$archive: $((size / 1024 / 1024)) MiB"
