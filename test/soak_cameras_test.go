//go:build long

package test

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/streamd-io/streamd/test/testmedia"
)

const (
	soakTick  = 100 * time.Millisecond
	soakStall = 3 * time.Second
	// A camera that yields no frame this long after a fault has ended counts as hung.
	soakHang = time.Minute
)

// soakCamera is a test camera of any kind, with what it has suffered and what has come of it.
type soakCamera struct {
	name, kind, keys string
	device           interface {
		SendLosing(int, testmedia.Loss)
		Show(*testmedia.Footage)
	}
	link    *testmedia.Link      // if it takes connections
	footage []*testmedia.Footage // that it may change to

	mutex      sync.Mutex
	faults     map[string]int
	sent       int
	keyframe   time.Time // the first after the last fault, until a later frame has come through
	recoveries []time.Duration
	hangs      int
}

// script runs a camera at ten frames a second.
type script struct {
	*soakCamera
	ctx    context.Context
	random *rand.Rand
	clock  *time.Ticker
	frame  int
}

// film lets so many frames pass. With no loss given, the camera sends none of them.
func (s *script) film(frames int, loses testmedia.Loss) {
	for ; frames > 0 && s.ctx.Err() == nil; frames, s.frame = frames-1, s.frame+1 {
		<-s.clock.C
		if loses != nil {
			s.device.SendLosing(s.frame, loses)
			s.sent++
		}
	}
}

func keepAll(int, int) bool { return false }

// toKeyframe films up to the next keyframe.
func (s *script) toKeyframe() { s.film((10-s.frame%10)%10, keepAll) }

func (s *script) outage(state testmedia.LinkState, frames int, loses testmedia.Loss) {
	s.link.Disconnect()
	s.link.Set(state)
	s.film(frames, loses)
	s.link.Set(testmedia.Up)
}

type fault struct {
	name   string
	inject func()
}

func (s *script) possibleFaults() []fault {
	r := s.random
	stall := int(soakStall / soakTick)
	faults := []fault{
		{"lost packet", func() {
			which := r.IntN(1000)
			s.film(1, func(packet, of int) bool { return packet == which%of })
		}},
		{"lost frames", func() { s.film(1+r.IntN(5), func(int, int) bool { return true }) }},
		{"lossy second", func() { s.film(10, func(int, int) bool { return r.IntN(10) == 0 }) }},
		// These leave whole GOPs out, with no gap in the packets' numbers.
		{"short stall", func() {
			s.toKeyframe()
			s.film(10*(1+r.IntN(2)), nil)
		}},
		{"long stall", func() {
			s.toKeyframe()
			s.film(stall+10*(1+r.IntN(2)), nil)
		}},
		{"new size or codec", func() {
			s.film((testmedia.CameraFrames-s.frame%testmedia.CameraFrames)%testmedia.CameraFrames, keepAll)
			s.device.Show(s.footage[r.IntN(len(s.footage))])
		}},
	}
	if s.link != nil {
		faults = append(faults,
			fault{"disconnection", s.link.Disconnect},
			fault{"outage", func() { s.outage(testmedia.Down, 10+r.IntN(70), keepAll) }},
			fault{"frozen", func() { s.outage(testmedia.Frozen, 10+r.IntN(40), keepAll) }})
	}
	if rtsp, is := s.device.(interface{ Jump(time.Duration) }); is {
		jump := func() { rtsp.Jump(time.Duration(r.Int64N(int64(12*time.Hour))) - 6*time.Hour) }
		faults = append(faults, fault{"clock jump", jump})
	}
	return faults
}

// run injects one fault after another, each once frames flow again.
func (s *script) run() {
	defer s.clock.Stop()
	for faults := s.possibleFaults(); s.ctx.Err() == nil; {
		s.toKeyframe()
		s.expectFrames()
		for s.ctx.Err() == nil && !s.hasRecovered() {
			s.film(1, keepAll)
		}
		s.film(20+s.random.IntN(80), keepAll)
		if s.ctx.Err() == nil {
			fault := faults[s.random.IntN(len(faults))]
			s.faults[fault.name]++
			fault.inject()
		}
	}
}

func (s *script) expectFrames() {
	s.film(1, func(int, int) bool {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.keyframe = time.Now()
		return false
	})
}

func (c *soakCamera) hasRecovered() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.keyframe.IsZero() && time.Since(c.keyframe) > soakHang {
		c.hangs++
		c.keyframe = time.Time{}
	}
	return c.keyframe.IsZero()
}

// sawFrame is told of each sound frame that is published.
func (c *soakCamera) sawFrame(arrival time.Time) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.keyframe.IsZero() && arrival.After(c.keyframe) {
		c.recoveries = append(c.recoveries, time.Since(c.keyframe))
		c.keyframe = time.Time{}
	}
}
