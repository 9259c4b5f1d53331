package model

import (
	"log/slog"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/wire"
)

// adviseAfter is more than the requests that go inline before a worker has said that it can map them.
const adviseAfter = 4 * wire.MaxRoom

var sharingAdvice sync.Once

// offer returns a body as a request's worker is to get it. One that may go either way stays in shared memory only for a
// worker that can map it. Each worker that asks is told of its ring, so that it can find that out. The pool is locked.
func (r *request) offer(header nats.Header, body wire.Body) wire.Body {
	if body.Place == nil || body.Refer {
		return body
	}
	if r.to != nil {
		header.Set(wire.HeaderRing, body.Place.Path)
	}
	if r.to == nil || !r.to.maps {
		r.copied, body.Place = body.Len(), nil
	}
	return body
}

// adviseSharing takes a request that has been answered. The pool is locked.
func (p *pool) adviseSharing(r *request) {
	p.copies++
	if r.copied < wire.WorthSharing {
		p.copies = 0
	}
	if p.copies == adviseAfter {
		sharingAdvice.Do(func() {
			slog.Info("tensors are copied to a model through NATS, which can cost more than decoding; an up-to-date "+
				"`serve` with no wildcard gets them with no copy, if it can read the daemon's shm.folder",
				"subject", p.subject, "bytes", r.copied)
		})
	}
}
