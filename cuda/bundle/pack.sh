#!/bin/sh
# usage: pack.sh FOLDER
# Writes FOLDER.tar.xz, unless that would be too large.
set -eu
folder=$1
limit=$((52 * 1024 * 1024))
archive=$folder.tar.xz

# The dictionary reaches from one program to the next, with which it shares much.
tar -C "$(dirname "$folder")" --sort=name --owner=0 --group=0 -cf - "$(basename "$folder")" |
    xz --threads=1 --x86 --lzma2=preset=6,dict=64MiB >"$archive"
size=$(wc -c <"$archive")
[ "$size" -lt "$limit" ] || { rm "$archive"; echo "the bundle has $size bytes; its limit is $limit" >&2; exit 1; }
echo "$archive: $((size / 1024 / 1024)) MiB"
