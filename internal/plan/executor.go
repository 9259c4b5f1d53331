package plan

import (
	"errors"

	"github.com/streamd-io/streamd/tensor"
)

// ErrDeviceLost marks an error after which an executor can do no more work in this process.
var ErrDeviceLost = errors.New("the device is unusable until the process restarts")

// Executor runs plans on one device, for any number of streams.
type Executor interface {
	tensor.Allocator
	// Name says what the work runs on.
	Name() string
	// GPU returns the number of the GPU whose memory a frame may be in, if there is one.
	GPU() (ordinal int, ok bool)
	// Chain returns one stream's links for plans with the given number of steps, and how many jobs
	// keep them all busy. A job goes through every link in order, and each link takes one job at a time.
	Chain(steps int) (links []Link, depth int)
	// Suppress returns the boxes that each row keeps. Any goroutine may call it.
	Suppress(*Suppression) ([][]Box, error)
	// Close frees the device once no job is under way and all allocated memory is freed.
	Close() error
}

// Spreader is an Executor that can write the planes of some results apart, as they lie in a clip.
type Spreader interface {
	Spreads(*Plan) bool
}

// MemoryGauge is an Executor whose device has memory of its own.
type MemoryGauge interface {
	// Memory returns a total of 0 if the device does not say.
	Memory() (used, total int64)
}

// Link does one part of a job. A job for which it fails must not go on to the next link.
type Link func(*Job) error

// Job is one frame on its way to becoming a tensor. Reusing it for later frames reuses its memory.
type Job struct {
	Plan *Plan
	// In, which Read sets, is read by the first link if it is on the host, and until the last if it is on the GPU.
	In [3]tensor.Plane
	// Out is memory from the executor's Allocate or its DeviceMemory, of the size of the plan's result.
	Out []byte
	// Gap leaves so many bytes of Out alone between the planes of the result. Only a Spreader may be given one.
	Gap int
	// Padded says that Out still holds an earlier result of a plan that PadsLike this one, and so its padding.
	Padded bool
	// State belongs to the executor, which carries it from link to link.
	State any

	rgb tensor.Plane // what swscale has made of the frame, if the plan asks for that
}

// Run takes a job through all links, one after the other.
func Run(links []Link, job *Job) error {
	for _, link := range links {
		if err := link(job); err != nil {
			return err
		}
	}
	return nil
}
