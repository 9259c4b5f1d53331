package plan

import "errors"

// Checker is an Executor whose device can be lost.
type Checker interface {
	Check() error
}

// BlameDevice returns the loss of the executor's device in place of a failure that it may have caused.
// FFmpeg does not say when that is why NVDEC fails.
func BlameDevice(e Executor, cause error) error {
	checker, canBeLost := e.(Checker)
	if cause == nil || !canBeLost {
		return cause
	}
	if err := checker.Check(); errors.Is(err, ErrDeviceLost) {
		return err
	}
	return cause
}
