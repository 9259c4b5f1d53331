#!/bin/sh
# usage: run.sh [REPORT]
# Tests and times streamd on this host's first GPU, and writes a report (report.txt unless named).
set -u
here=$(cd "$(dirname "$0")" && pwd)
report=${1:-report.txt}
export LD_LIBRARY_PATH="$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

step() {
    printf '\n== %s\n' "$1"
    shift
    "$@" || { echo "FAILED"; touch "$scratch/failed"; }
}

# Nothing in this chain rounds, so the two devices must write the same bytes.
exports_agree() {
    for device in cpu cuda; do
        cat >"$scratch/config.yaml" <<END
device: $device
defaults:
  source: lavfi:testsrc=size=321x241:duration=1
  pipeline: [{to_dtype: {dtype: float32, scale: true}}, {layout: nchw}]
streams: {fused: {}, unfused: {fuse: false}}
END
        "$here/bin/streamd" export "$scratch/config.yaml" --out "$scratch/$device" || return
    done
    diff -r "$scratch/cpu" "$scratch/cuda" && echo "the same bytes"
}

# NVDEC must give the very tensors that software decoding does.
decoders_agree() {
    for clip in "$here"/clips/$1.mp4; do
        for decoder in cpu nvdec; do
            CLIP=$clip DECODER=$decoder "$here/bin/streamd" --log-level warn export "$scratch/decode.yaml" --frames 30 --out "$scratch/$decoder-decoded" || return
        done
        diff -r "$scratch/cpu-decoded" "$scratch/nvdec-decoded" && echo "${clip##*/}: the same bytes" || return
        rm -r "$scratch"/*-decoded
    done
}
cat >"$scratch/decode.yaml" <<'END'
device: cuda
streams: {s: {source: "${CLIP}", decoder: "${DECODER}", outputs: {whole: {}, small: [resize: {short_side: 64, antialias: true}]}}}
END

check() {
    date -u
    versions=$("$here/bin/streamd" version) || return
    echo "$versions"
    repeats=300x clips=*
    case $versions in
    *"no GPU"*) return 1 ;;
    *"test driver"*)
        repeats=1x clips=pattern-* # its NVDEC knows no others
        echo "THIS IS THE TEST DRIVER, NOT A GPU: the times below mean nothing."
        ;;
    *) nvidia-smi --query-gpu=name,driver_version,pcie.link.gen.max,pcie.link.width.max --format=csv ;;
    esac
    step "Tests" "$here/bin/cuda.test" -test.timeout 5m
    step "The daemon on the GPU and on the CPU" exports_agree
    step "NVDEC and software decoding" decoders_agree "$clips"
    step "Time to decode 1080p" env STREAMD_CLIPS="$here/clips" "$here/bin/cuda.test" -test.run '^$' -test.bench Decode -test.benchtime $repeats
    step "Each kernel" "$here/bin/cuda.test" -test.run '^$' -test.bench Kernel -test.benchtime $repeats
    if [ "$repeats" != 1x ] && python3 -c 'import torch, torchvision; torch.zeros(1).cuda()' 2>/dev/null; then
        step "Beside other libraries" env STREAMD_PEERS="$here/peers.py" "$here/bin/cuda.test" -test.run '^$' -test.bench Peers -test.benchtime $repeats
    else
        printf '\nNot timed beside other libraries: that needs a GPU, and torchvision for it in python3.\n'
    fi
    step "Upload, compute and download" "$here/bin/cuda.test" -test.run '^$' -test.bench Loop -test.benchtime $repeats
    [ ! -e "$scratch/failed" ]
}

{
    if check; then printf '\nResult: passed\n'; else printf '\nResult: FAILED\n'; fi
} 2>&1 | tee "$report"
tail -n 1 "$report" | grep -q passed
