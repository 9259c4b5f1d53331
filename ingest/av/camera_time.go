package av

import "time"

// HasCameraTime is false also for a clock that is zero, or counts from the camera's start. Those read as 1900, as
// 1970, or as 2036, when NTP's seconds are zero again.
func (p *Packet) HasCameraTime() bool {
	year := p.CameraTime.UTC().Year()
	return year >= 2000 && (year < 2036 || p.Arrival.Sub(p.CameraTime).Abs() < 24*time.Hour)
}
