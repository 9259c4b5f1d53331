package testmedia

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

func (c *WebCamera) serveMultipart(w http.ResponseWriter) {
	pictures := make(chan []byte, 2*CameraFrames)
	c.mutex.Lock()
	c.viewers[pictures] = true
	c.mutex.Unlock()
	defer func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		delete(c.viewers, pictures)
	}()
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	left := make(chan struct{})
	go func() {
		defer close(left)
		_, _ = io.Copy(io.Discard, conn)
	}()
	_, _ = io.WriteString(conn, c.Dialect.Head())
	for {
		select {
		case picture := <-pictures:
			frame := c.Dialect.Frame(picture)
			if c.Dialect.Chunked {
				frame = fmt.Appendf(nil, "%x\r\n%s\r\n", len(frame), frame)
			}
			_, _ = conn.Write(frame)
		case <-left:
			return
		}
	}
}

// Viewers returns how many are connected to its MJPEG.
func (c *WebCamera) Viewers() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return len(c.viewers)
}

func (c *WebCamera) serveSnapshot(w http.ResponseWriter) {
	c.mutex.Lock()
	picture := c.Footage.frame(int(c.snapshots.Add(1) - 1)).data
	c.mutex.Unlock()
	for _, line := range c.SnapshotHeaders {
		name, value, _ := strings.Cut(line, ": ")
		w.Header().Set(name, value)
	}
	if w.Header().Get("Transfer-Encoding") == "" {
		w.Header().Set("Content-Length", strconv.Itoa(len(picture)))
	}
	_, _ = w.Write(picture)
}
