package access

import (
	"context"
	"time"
)

// scan shares a costly reading of /proc among all who wait for it. However many ask, it takes a quarter of a core.
type scan[T any] struct {
	read func() T

	turn      chan struct{} // a lock that a context can give up on
	last      T
	began     time.Time
	restUntil time.Time
}

func newScan[T any](read func() T) *scan[T] {
	return &scan[T]{read: read, turn: make(chan struct{}, 1)}
}

// fresh returns a reading that began after the call, and so shows the caller's client.
func (s *scan[T]) fresh(ctx context.Context) (reading T, err error) {
	asked := time.Now()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return reading, ctx.Err()
	}
	if !s.began.After(asked) {
		time.Sleep(time.Until(s.restUntil))
		s.began = time.Now()
		s.last = s.read()
		s.restUntil = s.began.Add(4 * time.Since(s.began))
	}
	return s.last, nil
}
