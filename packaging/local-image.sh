#!/bin/sh
# usage: local-image.sh TAG
# Builds the Dockerfile with no container registry: on bases made from debootstrap and this machine's Go and micromamba.
# The bases are kept for the next time. It needs root, and runs in the root of the checkout.
set -eu
tag=$1 bases=localhost/streamd-local
export BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker
for tool in buildah debootstrap micromamba go; do
    command -v $tool >/dev/null || { echo "this needs $tool" >&2; exit 1; }
done

# base NAME FROM makes that image with the function fill_NAME, unless it is there.
base() {
    buildah inspect --type image "$bases-$1" >/dev/null 2>&1 && return
    container=$(buildah from --pull-never "$2")
    trap 'buildah rm "$container"' EXIT
    "fill_$1"
    buildah commit --quiet --rm "$container" "$bases-$1"
    trap - EXIT
}

fill_debian() {
    root=$(buildah mount "$container")
    debootstrap --variant=minbase bookworm "$root" >/dev/null
    chroot "$root" apt-get clean
}

fill_micromamba() {
    buildah copy --quiet "$container" "$(readlink -f "$(command -v micromamba)")" /bin/micromamba
}

fill_golang() {
    buildah run "$container" sh -c \
        'apt-get update && apt-get install --yes --no-install-recommends ca-certificates make g++' >/dev/null
    buildah copy --quiet "$container" "$(go env GOROOT)" /usr/local/go
    # The builder downloads from where this machine does, so it trusts the same authorities. The final image does not.
    trusted=/etc/ssl/certs/ca-certificates.crt
    buildah copy --quiet "$container" "${SSL_CERT_FILE:-$trusted}" $trusted
    buildah config --env PATH=/usr/local/go/bin:/usr/local/bin:/usr/bin:/bin --env GOPROXY="$(go env GOPROXY)" \
        --env MAMBA_SSL_VERIFY=$trusted "$container"
}

base debian scratch
base micromamba scratch
base golang $bases-debian
buildah bud --layers --pull-never --tag "$tag" --build-arg VERSION=local \
    --build-arg BASE=$bases-debian --build-arg BUILDER=$bases-golang --build-arg MICROMAMBA=$bases-micromamba .
