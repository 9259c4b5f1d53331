package testmedia

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// OddCamera is an RTSP server on bare sockets, so that its quirks can make it send anything. Without quirks it is a
// sound camera with one track, whose parameter sets are in the stream and not in the description.
type OddCamera struct {
	Codec              string   // of numbered frames, if there is no footage
	Footage            *Footage // to start with
	Quirks             []Quirk
	Username, Password string    // for Digest with MD5 and no qop, unless a quirk has a Login
	Refuses            string    // a transport: TCP or UDP
	OneViewer          bool      // it refuses SETUP while another connection has a session
	Path               string    // /main if empty
	Clock              time.Time // if set, it reports this as the time of frame 0
	PacketBytes        int       // if zero, so few that even a small frame has several packets

	// Pace, if set, is how often the camera sends a frame by itself. Each viewer then starts at frame 0.
	Pace time.Duration
	// Frames, if set, is how many it sends to each viewer in that way. Then it stays silent.
	Frames int

	URL string // set by Start, without the login
	*Link

	// These count what clients have done.
	Connections, WrongLogins, Plays atomic.Int64
	// Shared is for quirks that remember something from one connection to the next.
	Shared sync.Map

	t       testing.TB
	viewers chan *Visit
	tasks   sync.WaitGroup

	mutex  sync.Mutex
	visits []*Visit
}

// Start serves the camera on a free port until the test ends.
func (c *OddCamera) Start(t testing.TB) *OddCamera {
	t.Helper()
	c.t, c.viewers, c.Link = t, make(chan *Visit, 256), newLink(t)
	if c.Footage == nil {
		c.Footage = Footage{Codec: c.Codec}.Film(t)
	}
	for _, quirk := range c.Quirks {
		if quirk.Setup != nil {
			quirk.Setup(c)
		}
	}
	c.Path, c.PacketBytes = cmp.Or(c.Path, "/main"), cmp.Or(c.PacketBytes, 400)
	c.URL = "rtsp://" + c.Addr().String() + c.Path
	c.tasks.Go(c.accept)
	t.Cleanup(func() {
		_ = c.Close()
		c.tasks.Wait()
	})
	return c
}

func (c *OddCamera) accept() {
	for {
		conn, err := c.Accept()
		if err != nil {
			return
		}
		v := newVisit(c, conn)
		c.mutex.Lock()
		c.visits = append(c.visits, v)
		c.mutex.Unlock()
		c.tasks.Go(func() {
			v.serve()
			c.mutex.Lock()
			defer c.mutex.Unlock()
			c.visits = slices.DeleteFunc(c.visits, func(other *Visit) bool { return other == v })
		})
	}
}

// Visits lists the open connections.
func (c *OddCamera) Visits() []*Visit {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Clone(c.visits)
}

// Showing returns the footage, which Show may change at any time.
func (c *OddCamera) Showing() *Footage {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.Footage
}

// Show changes the footage. Like a real camera, it cuts its viewers off for another codec, but not for another size.
func (c *OddCamera) Show(footage *Footage) {
	if footage.Codec != c.Showing().Codec {
		c.Set(Down)
		defer c.Set(Up)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.Footage = footage
}

// Viewer waits until a client plays the stream, and returns the function that cuts it off.
func (c *OddCamera) Viewer() (disconnect func()) {
	c.t.Helper()
	select {
	case v := <-c.viewers:
		return v.Close
	case <-time.After(time.Minute):
		c.t.Fatal("no client has played the stream")
		return nil
	}
}

// Send sends the frames from first to last, except that the network loses those listed.
func (c *OddCamera) Send(first, last int, lost ...int) {
	for n := first; n <= last; n++ {
		c.SendLosing(n, func(int, int) bool { return slices.Contains(lost, n) })
	}
}

// SendLosing sends one frame to every viewer.
func (c *OddCamera) SendLosing(n int, loses Loss) {
	for _, v := range c.Visits() {
		v.SendLosing(n, loses)
	}
}

// Jump moves the RTP clock of every viewer.
func (c *OddCamera) Jump(by time.Duration) {
	for _, v := range c.Visits() {
		v.mutex.Lock()
		v.Timestamp += uint32(by.Microseconds() * 9 / 100)
		v.mutex.Unlock()
	}
}
