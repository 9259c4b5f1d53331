package wire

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
	// Whole returns all of the body, which it downloads once. It may be called only while the body is held.
	Whole func() ([]byte, error)
}

// Len returns the length of the whole body.
func (b Body) Len() int {
	if b.Device == nil {
		return len(b.Data)
	}
	return len(b.Data) + b.Device.Size
}

func (b Body) whole() ([]byte, error) {
	if b.Device == nil {
		return b.Data, nil
	}
	return b.Device.Whole()
}

// HasSlot reports whether a body that travels in some way takes one of a ring's few slots, and names the ring's file.
func HasSlot(kind string) bool { return kind == Shared || kind == OnDevice }
