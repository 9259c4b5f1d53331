#!/bin/sh
# Compiles the kernels to the PTX that is embedded. A test compares its first line with the sources.
set -eu
cd "$(dirname "$0")"
ptx=$(nvcc -ptx -std=c++17 -arch=compute_70 -fmad=false -o /dev/stdout pass.cu)
sum=$(cat ../*.h pass.cu ./*.cuh | sha256sum | cut -d ' ' -f 1)
printf '// Sources: %s\n%s\n' "$sum" "$ptx" >pass.ptx
