package testmedia

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"testing"
)

// Packet is where a file keeps a frame. Tests place damage by it, since a byte offset may fall anywhere.
type Packet struct {
	Start int `json:"pos,string"`
	Size  int `json:"size,string"` // without what the container puts before and within it
}

// Middle is an offset within the frame's data.
func (p Packet) Middle() int { return p.Start + p.Size/2 }

// Packets lists a file's frames in the order of decoding.
func Packets(t testing.TB, path string) []Packet {
	t.Helper()
	listed := []string{"-v", "error", "-select_streams", "v", "-show_entries", "packet=pos,size", "-of", "json", path}
	text, err := exec.Command("ffprobe", listed...).Output()
	check(t, err)
	var listing struct{ Packets []Packet }
	check(t, json.Unmarshal(text, &listing))
	return listing.Packets
}

// CutShort ends a file in the middle of one of its packets.
func CutShort(t testing.TB, path string, packet int) {
	t.Helper()
	end := Packets(t, path)[packet].Middle() | 1 // MPEG-TS that ends between its own packets looks complete
	check(t, os.Truncate(path, int64(end)))
}

// SpoilSlice overwrites the second half of a packet of H.264 in MP4. Its headers stay, so only decoding finds that.
func SpoilSlice(t testing.TB, path string, packet int) {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	p := Packets(t, path)[packet]
	copy(data[p.Middle():], bytes.Repeat([]byte{0xff}, p.Size/2))
	check(t, os.WriteFile(path, data, 0o600))
}
