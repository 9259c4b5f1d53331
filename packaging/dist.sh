#!/bin/sh
# usage: dist.sh PREFIX ONNX_PREFIX FOLDER PROGRAM...
# Lays out what the archive and the image hold. It runs in the root of the checkout.
set -eu
umask 022
prefix=$1 onnx=$2 folder=$3
shift 3

rm -rf "$folder"
go run ./packaging/stage -keep svg -library "$onnx/lib/libonnxruntime.so.1" "$prefix" "$folder" "$@"
tar --exclude='.*' --exclude=__pycache__ -cf - \
    README.md configs docs python/LICENSE python/pyproject.toml python/streamd_client |
    tar -C "$folder" --no-same-owner -xf -
chmod -R u=rwX,go=rX "$folder"

echo "$folder: runs on glibc $(packaging/glibc.sh "$folder") or later"
