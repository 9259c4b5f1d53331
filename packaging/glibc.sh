#!/bin/sh
# usage: glibc.sh FOLDER
# Prints the oldest glibc on which the programs and libraries in the folder's bin/ and lib/ run.
set -eu
find "$1/bin" "$1/lib" -type f -exec objdump -p {} + | grep -o 'GLIBC_[0-9][0-9.]*' | cut -d _ -f 2 | sort -V | tail -n 1
