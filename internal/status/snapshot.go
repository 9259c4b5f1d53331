package status

import (
	"bytes"
	"fmt"
	"slices"
	"time"
)

// A snapshot's time is a comment right after the JPEG's first marker, so it travels between nodes and into a file.
const (
	jpegStart   = "\xff\xd8"
	timeComment = "\xff\xfe\x00\x1dtime_ns=" // the length counts its own two bytes
	timeDigits  = 19
)

// DateSnapshot returns a JPEG that says when the result that it shows was published.
func DateSnapshot(jpeg []byte, published time.Time) []byte {
	head := fmt.Appendf(nil, "%s%s%0*d", jpegStart, timeComment, timeDigits, published.UnixNano())
	return slices.Concat(head, jpeg[len(jpegStart):])
}

// SnapshotTime returns that time as Unix nanoseconds in decimal, or nothing if the JPEG does not say.
func SnapshotTime(jpeg []byte) string {
	rest, isDated := bytes.CutPrefix(jpeg, []byte(jpegStart+timeComment))
	if !isDated || len(rest) < timeDigits {
		return ""
	}
	return string(rest[:timeDigits])
}
