package storage

import (
	"context"
	"slices"
)

const (
	// A request is for minSpan bytes, and for twice as many as the last where it follows that one.
	minSpan, maxSpan = 32 << 10, 4 << 20
	// A reader keeps its latest spans, up to so many.
	maxHeldSpans, maxHeldBytes = 16, 3 * maxSpan
	// A store keeps the headers that it meets first, up to so many bytes. With shuffled files no others do better.
	maxHeaderBytes = 256 << 20
)

// span is a part of a file that has been fetched.
type span struct {
	offset int64
	data   []byte
}

func (s span) end() int64 { return s.offset + int64(len(s.data)) }

func (s span) holds(offset int64) bool { return s.offset <= offset && offset < s.end() }

func bytesOf(spans []span) (total int64) {
	for _, s := range spans {
		total += int64(len(s.data))
	}
	return total
}

// spans decides what to ask a server for.
type spans struct {
	held     []span // the latest is last
	expected [][2]int64
	isOpened bool
	wantsAll bool
}

// ExpectAll says that the whole file will be read.
func (r *Reader) ExpectAll() { r.wantsAll = true }

// Expect says from where to where the next reads will go once the header is read, so that each takes one request.
// They end with ctx.
func (r *Reader) Expect(ctx context.Context, ranges [][2]int64) { r.ctx, r.expected = ctx, ranges }

// Forget frees what has been fetched, for a caller that will go on elsewhere.
func (r *Reader) Forget() { r.held = nil }

// Opened says that what has been read so far is the file's header, which its next reader will want too.
func (r *Reader) Opened() {
	isFirst, size := !r.isOpened, bytesOf(r.held)
	r.isOpened = true
	// A small file is not kept, so that each clip asks the server, and a change is noticed.
	if !isFirst || size == 0 || size > r.Size()/2 {
		return
	}
	if r.store.headerBytes.Add(size) > maxHeaderBytes || !r.file.header.CompareAndSwap(nil, new(slices.Clone(r.held))) {
		r.store.headerBytes.Add(-size)
	}
}

// remoteAt returns some bytes from an offset on.
func (r *Reader) remoteAt(offset int64) ([]byte, error) {
	var header []span
	if kept := r.file.header.Load(); kept != nil {
		header = *kept
	}
	for _, known := range [][]span{r.held, header} {
		if i := slices.IndexFunc(known, func(s span) bool { return s.holds(offset) }); i >= 0 {
			return known[i].data[offset-known[i].offset:], nil
		}
	}
	from, to := r.choose(offset)
	for _, s := range slices.Concat(r.held, header) {
		if s.offset > offset {
			to = min(to, s.offset)
		}
	}
	fetched := span{from, make([]byte, to-from)}
	if err := r.store.fetch(r.ctx, r.file.whole, fetched.data, r.file.offset+from); err != nil {
		return nil, err
	}
	r.held = append(r.held, fetched)
	for len(r.held) > 1 && bytesOf(r.held) > maxHeldBytes || len(r.held) > maxHeldSpans {
		r.held = slices.Delete(r.held, 0, 1)
	}
	return fetched.data[offset-from:], nil
}

// choose returns the range to ask for, which holds the offset.
func (r *Reader) choose(offset int64) (from, to int64) {
	if r.file.whole.isUnranged.Load() {
		return 0, r.Size()
	}
	length := int64(minSpan)
	if len(r.held) > 0 {
		if last := r.held[len(r.held)-1]; offset >= last.end() && offset < last.end()+minSpan/2 {
			length = max(length, 2*int64(len(last.data)))
		}
	}
	for _, e := range r.expected {
		switch {
		case !r.isOpened || offset < e[0]-minSpan:
		case offset < e[1]:
			return offset, min(e[1], offset+maxSpan, r.Size())
		case offset < e[1]+minSpan: // the guess was a little short
			length = minSpan
		}
	}
	switch {
	case r.wantsAll:
		length = maxSpan
	case r.Size() <= 4*minSpan: // one request costs more than its bytes
		return 0, r.Size()
	}
	to = offset + min(length, maxSpan)
	if to > r.Size()-minSpan/2 {
		to = r.Size()
	}
	return offset, to
}
