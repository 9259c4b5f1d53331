package status

import "errors"

// ErrLogged marks the failure of a stream or a dataset that has logged its own cause.
var ErrLogged = errors.New("a stream failed")

// Progress shows how far an export or an indexing is.
type Progress interface {
	Update(count uint64, share float64)
	Finish(succeeded bool)
}
