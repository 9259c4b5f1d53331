package tensor

// Swscaler is a decoded picture that FFmpeg's swscale can convert. Any goroutine may use it until its frame's Release.
type Swscaler interface {
	// ToRGB returns the picture as stored, in pixels of three bytes, taking its samples to have that matrix and range.
	// It reuses the memory of a plane that it has returned before.
	ToRGB(reuse Plane, matrix Matrix, fullRange bool) (Plane, error)
}
