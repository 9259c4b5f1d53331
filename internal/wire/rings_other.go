//go:build !linux

package wire

import "errors"

// Rings reads nothing here, since the daemon runs on Linux. Bodies are fetched.
type Rings struct{}

func (*Rings) hold(Reference) ([]byte, func(), error) { return nil, nil, errors.ErrUnsupported }

// Close does nothing.
func (*Rings) Close() {}
