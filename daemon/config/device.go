package config

import (
	"errors"
	"strconv"
	"strings"

	"github.com/streamd-io/streamd/internal/strict"
)

// The kinds of Device.
const (
	Auto = "auto"
	CPU  = "cpu"
	CUDA = "cuda"
)

// Device is where the stages run.
type Device struct {
	Kind string
	GPU  int
}

// ParseDevice reads auto, cpu, cuda or cuda:N.
func ParseDevice(text string) (Device, error) {
	if text == Auto || text == CPU || text == CUDA {
		return Device{Kind: text}, nil
	}
	number, isGPU := strings.CutPrefix(text, CUDA+":")
	if gpu, err := strconv.ParseUint(number, 10, 16); isGPU && err == nil {
		return Device{CUDA, int(gpu)}, nil
	}
	return Device{}, errors.New("device must be auto, cpu, cuda, or cuda:N for GPU number N")
}

func (d *Device) read(node strict.Node) {
	if text, ok := node.Text("device"); ok {
		var err error
		if *d, err = ParseDevice(text); err != nil {
			node.Errorf("%v", err)
		}
	}
}
