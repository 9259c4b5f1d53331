package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/streamd-io/streamd/daemon/device"
	"github.com/streamd-io/streamd/ingest"
)

// release is set by make, since Go stamps no version on a build that has no .git, as in an image.
var release string

type versionCommand struct{}

func (versionCommand) Run() error {
	cpu, err := openCPU()
	if err != nil {
		return err
	}
	build, _ := debug.ReadBuildInfo()
	name := cmp.Or(release, build.Main.Version)
	fmt.Printf("streamd %s, %s %s/%s\n", name, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	version, license := ingest.FFmpegVersion()
	fmt.Printf("FFmpeg %s, %s\n", version, license)
	fmt.Println(cpu.Name())
	gpus, err := device.GPUs()
	if err != nil {
		fmt.Printf("no GPU: %v\n", err)
	}
	for i, name := range gpus {
		fmt.Printf("cuda:%d (%s)\n", i, name)
	}
	return nil
}
