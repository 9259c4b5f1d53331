#!/bin/sh
# usage: pack.sh PREFIX ARCHIVE BINARY...
# Packs the binaries with the libraries that they load from PREFIX.
set -eu
prefix=$1 archive=$2
shift 2
limit=$((60 * 1024 * 1024))
here=$(dirname "$0")
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
bundle=$stage/gpu-bundle

mkdir -p "$bundle/bin" "$bundle/lib"
cp "$@" "$bundle/bin"
ldd "$@" | awk -v prefix="$prefix/" 'index($3, prefix) == 1 && !seen[$1]++ { print $1, $3 }' |
    while read -r name path; do cp -L "$path" "$bundle/lib/$name"; done
chmod u+w "$bundle"/lib/*
strip --strip-unneeded "$bundle"/bin/* "$bundle"/lib/*
mkdir "$bundle/clips"
"$here/clips.sh" "$bundle/clips"
for codec in libx264:yuv420p libx265:yuv420p10le; do
    ffmpeg -nostdin -v error -f lavfi -i testsrc2=s=1920x1080:r=30:d=1 -c:v "${codec%:*}" -pix_fmt "${codec#*:}" -preset veryfast -crf 36 \
        -x265-params log-level=none -y "$stage/second.mp4"
    ffmpeg -nostdin -v error -stream_loop 10 -i "$stage/second.mp4" -c copy "$bundle/clips/lossy-${codec%:*}.mp4" # repeats cost xz nothing
done
cp "$here/run.sh" "$here/../../LICENSE" "$bundle"
{
    echo "The libraries in lib/ are from these conda-forge packages. FFmpeg's build is under the GPL,"
    echo "so whoever passes this bundle on must do so on the GPL's terms."
    echo
    for package in "$prefix"/conda-meta/*.json; do basename "$package" .json; done
} >"$bundle/LIBRARIES"

tar -C "$stage" --sort=name --owner=0 --group=0 -cf - gpu-bundle | xz --threads=1 --x86 --lzma2=preset=6,dict=64MiB >"$stage/archive"
size=$(wc -c <"$stage/archive")
[ "$size" -le "$limit" ] || { echo "the bundle has $size bytes, over its limit of $limit" >&2; exit 1; }
mv "$stage/archive" "$archive"
echo "$archive: $((size / 1024 / 1024)) MiB"
