//go:build !amd64 && !arm64

package cpu

func vectorLevels() []level { return nil }
