#!/bin/sh
# usage: lay-out.sh PREFIX PYTHON FOLDER PROGRAM...
# Lays the bundle out like the checkout, in whose root it runs. PYTHON has nats-py.
set -eu
prefix=$1 python=$2 bundle=$3
shift 3

rm -rf "$bundle"
go run ./packaging/stage -keep encoders "$prefix" "$bundle" "$@"
cp "$prefix/bin/ffmpeg" "$bundle/bin" # the tests make their clips with it; it is of the libraries' package
CGO_ENABLED=0 go build -trimpath -ldflags=-s -o "$bundle/bin" ./cuda/bundle/check

cp cuda/bundle/run.sh "$bundle"
copy() {
    into=$1
    shift
    tar --exclude=__pycache__ -cf - "$@" | tar -C "$into" --no-same-owner -xf -
}
copy "$bundle" cuda/bundle/*.py cuda/bundle/clips.sh cuda/bundle/camera-clip.sh cuda/bundle/exact.x264 \
    test/testdata/vectors ingest/av/testdata/tiled.avif python/LICENSE python/streamd_client

packages=$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
nats=$(basename "$packages"/nats_py-*.dist-info)
copy "$bundle/python" -C "$packages" nats "$nats"
echo "python/nats is ${nats%.dist-info}: Apache-2.0, as in python/$nats/licenses" >>"$bundle/NOTICE"
