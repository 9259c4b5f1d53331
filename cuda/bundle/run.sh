#!/bin/sh
# usage: run.sh [-report FILE] [-list] [STEP...]
# Tests and times streamd on this host's first GPU within ten minutes, and writes report.txt.
# A script, so that a host whose glibc is too old for the programs still says which it has.
here=$(dirname "$0")
if ! "$here/bin/streamd" --help >/dev/null; then
    echo "The bundle's programs do not start on this host, which has $(getconf GNU_LIBC_VERSION)." >&2
    exit 1
fi
exec "$here/bin/check" "$@"
