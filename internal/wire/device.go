package wire

import "sync"

// DevicePlace is where a body's tensors lie on a GPU. Its header is at the shm.Place of the same reference.
type DevicePlace struct {
	HeaderLength int    `json:"header_length"`
	GPU          string `json:"gpu"`
	Handle       string `json:"handle"`
	DataOffset   int    `json:"data_offset"`
}

// DeviceData is the part of a body that is on a GPU.
type DeviceData struct {
	DevicePlace
	Size int
	// Download fills a buffer from an offset in the data. It may be called only while the body is held.
	Download func(to []byte, offset int) error

	mutex sync.Mutex
	whole []byte // the body, once it has been downloaded
}

// Len returns the length of the whole body.
func (b Body) Len() int {
	if b.Device == nil {
		return len(b.Data)
	}
	return len(b.Data) + b.Device.Size
}

// read downloads all of a body for the first who begins at its header, since the other pieces will be asked for next.
// Whoever begins within the data wants only some tensor.
func (b Body) read(p piece) ([]byte, error) {
	d, header := b.Device, len(b.Data)
	if d == nil {
		return b.Data[p.Offset:][:p.Length], nil
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.whole == nil && p.Offset >= header {
		part := make([]byte, p.Length)
		return part, d.Download(part, p.Offset-header)
	}
	if d.whole == nil {
		whole := make([]byte, b.Len())
		copy(whole, b.Data)
		if err := d.Download(whole[header:], 0); err != nil {
			return nil, err
		}
		d.whole = whole
	}
	return d.whole[p.Offset:][:p.Length], nil
}

// HasSlot reports whether a body that travels in some way takes one of a ring's few slots, and names the ring's file.
func HasSlot(kind string) bool { return kind == Shared || kind == OnDevice }
