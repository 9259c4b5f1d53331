package testmedia

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"
)

// OddWebCamera sends MJPEG over HTTP by itself. Like an OddCamera with a Pace, it starts each viewer at frame 0.
type OddWebCamera struct {
	Footage *Footage
	Dialect *Dialect
	Pace    time.Duration

	URL string // set by Start
	*Link
}

// Start serves the camera on a free port until the test ends.
func (c *OddWebCamera) Start(t testing.TB) *OddWebCamera {
	c.Link = newLink(t)
	c.URL = "http://" + c.Addr().String() + c.Dialect.Path
	var tasks sync.WaitGroup
	tasks.Go(func() {
		for conn, err := c.Accept(); err == nil; conn, err = c.Accept() {
			tasks.Go(func() { c.serve(conn) })
		}
	})
	t.Cleanup(func() {
		_ = c.Close()
		tasks.Wait()
	})
	return c
}

func (c *OddWebCamera) serve(conn net.Conn) {
	defer conn.Close()
	if _, err := http.ReadRequest(bufio.NewReader(conn)); err != nil {
		return
	}
	_, err := io.WriteString(conn, c.Dialect.Head())
	for n := 0; err == nil; n++ {
		frame := c.Dialect.Frame(c.Footage.frame(n).data)
		if c.Dialect.Chunked {
			frame = fmt.Appendf(nil, "%x\r\n%s\r\n", len(frame), frame)
		}
		_, err = conn.Write(frame)
		time.Sleep(c.Pace)
	}
}
