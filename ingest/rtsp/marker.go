package rtsp

// markerTrust learns whether a camera's marker bit ends a frame. Some set it on each slice, or on each packet.
type markerTrust struct {
	open         *ending        // the marker that no slice or fragment has followed yet
	fewestSlices map[ending]int // of the frames that a marker has proved to end
	wasMarked    bool           // the last frame ended with one
	lies         bool
}

// ending is a kind of frame whose marker must prove itself. A camera may cut only its keyframes into slices.
type ending struct{ isKey, inFragment bool }

// see takes a marker after so many slices, and reports whether the frame is whole.
func (m *markerTrust) see(kind ending, slices int) bool {
	if m.lies {
		return false
	}
	m.open = &kind
	fewest, isProven := m.fewestSlices[kind]
	return isProven && slices >= fewest
}

// confirm says that another picture begins, after one of so many slices.
func (m *markerTrust) confirm(slices int) {
	m.wasMarked = m.open != nil
	if !m.wasMarked {
		return
	}
	if fewest, isProven := m.fewestSlices[*m.open]; !isProven || slices < fewest {
		m.fewestSlices[*m.open] = slices
	}
	m.open = nil
}

// lacksEnd reports whether a frame has neither the marker nor the slices of those before it. H.265's decoder would
// not notice.
func (m *markerTrust) lacksEnd(isKey bool, slices int) bool {
	return m.open == nil && m.wasMarked && slices < m.fewestSlices[ending{isKey: isKey}]
}
