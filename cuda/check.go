//go:build cuda

package cuda

import "gorgonia.org/cu"

// Check asks something that a poisoned context refuses, and that holds up no stream of a sound one.
func (e *executor) Check() error {
	return e.do(func() error {
		_, _, err := cu.MemInfo()
		return while("checking the device", err)
	})
}
