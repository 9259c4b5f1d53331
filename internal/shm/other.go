//go:build !linux

package shm

import "errors"

// File is never made here. The daemon runs on Linux, and so on another host.
type File struct{}

// Rings reads nothing here.
type Rings struct{}

func IsReadable(string) bool             { return false }
func CreateBeside(string) (*File, error) { return nil, errors.ErrUnsupported }
func (*File) IsBeside(string) bool       { return false }
func (*File) Put([]byte) (Place, error)  { return Place{}, errors.ErrUnsupported }
func (*File) Remove()                    {}

func Copy(Place, int) ([]byte, func(), error)          { return nil, nil, errors.ErrUnsupported }
func (*Rings) Hold(Place, int) ([]byte, func(), error) { return nil, nil, errors.ErrUnsupported }
func (*Rings) CanMap(string) bool                      { return false }
func (*Rings) Close()                                  {}
