package testmedia

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"
)

// Box makes one of MP4's. Its fields are strings, bytes, or numbers of a fixed size.
func Box(kind string, fields ...any) []byte {
	box := append(make([]byte, 4), kind...)
	for _, field := range fields {
		if text, is := field.(string); is {
			field = []byte(text)
		}
		box, _ = binary.Append(box, binary.BigEndian, field)
	}
	binary.BigEndian.PutUint32(box, uint32(len(box)))
	return box
}

// Aperture is the box that keeps a part of a picture of the full size.
func Aperture(fullWidth, fullHeight, x, y, width, height int32) []byte {
	return Box("clap", []int32{width, 1, height, 1, 2*x + width - fullWidth, 2, 2*y + height - fullHeight, 2})
}

// AddToSampleEntry copies an MP4 of one track, whose index is at its end, with one more box after the codec's header.
func AddToSampleEntry(t testing.TB, path string, box []byte) string {
	t.Helper()
	data := ReadFile(t, path)
	at, end := bytes.LastIndex(data, []byte("moov")), 0
	grow := func(kindAt int) {
		size := binary.BigEndian.Uint32(data[kindAt-4:])
		binary.BigEndian.PutUint32(data[kindAt-4:], size+uint32(len(box)))
		end = kindAt - 4 + int(size)
	}
	for _, kind := range []string{"moov", "trak", "mdia", "minf", "stbl", "stsd"} {
		at += bytes.Index(data[at:], []byte(kind))
		grow(at)
	}
	const toFirstEntry = 16
	grow(at + toFirstEntry)
	return WriteFile(t, filepath.Base(path), bytes.Join([][]byte{data[:end], data[end:]}, box))
}

// ReadFile ends the test if it cannot.
func ReadFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

// WriteFile returns the path of a new one.
func WriteFile(t testing.TB, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, data, 0o600))
	return path
}
