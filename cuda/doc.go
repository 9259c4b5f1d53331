// Package cuda runs plans on an NVIDIA GPU. It is not for other programs. It has content only under the build tag
// cuda, because gorgonia.org/cu ends any process that links it and finds no GPU.
package cuda

//go:generate sh kernels/generate.sh
