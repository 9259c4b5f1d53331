//go:build !amd64

package cpu

func vectorLevels() []level { return nil }
