package wire

import "fmt"

// WorthSharing is the size from which a body costs much more through NATS than in shared memory.
const WorthSharing = 256 << 10

// SharingAdvice says which line of a config would save the copies of bodies of a size.
func SharingAdvice(size int) string {
	return fmt.Sprintf("tensors of %.1f MB are copied through NATS; if their readers use a streamd client on the "+
		"daemon's host, `defaults: {transport: shm}` saves those copies, which can cost more than decoding",
		float64(size)/1e6)
}
