#!/bin/sh
# usage: build.sh PREFIX FOLDER OUT PROGRAM...
# Leaves the daemon's and the client's wheels in OUT, and nothing else.
# It runs in the root of the checkout, and lays the daemon's out in FOLDER.
set -eu
umask 022
prefix=$1 folder=$2 out=$(realpath -m "$3")
shift 3

rm -rf "$folder" "$out"
go run ./packaging/stage "$prefix" "$folder" "$@"
glibc=$(packaging/glibc.sh "$folder")
tar -C packaging/wheel --exclude=__pycache__ --exclude=build.sh -cf - . | tar -C "$folder" --no-same-owner -xf -
mv "$folder/bin" "$folder/lib" "$folder/streamd_daemon"

build() { (cd "$1" && "$prefix/bin/python" -I -B -m hatchling build --target wheel --directory "$out" ); }
build python
STREAMD_CLIENT=$PWD/python STREAMD_GLIBC=$glibc build "$folder"
