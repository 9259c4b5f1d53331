package dataset

import (
	"bytes"
	"encoding/json"
	"fmt"
)

type request struct {
	Request
	Choice
	Contents    bool   `json:"contents"`
	SkippedFrom *int   `json:"skipped_from"`
	Fingerprint string `json:"fingerprint"`
	WaitMS      int64  `json:"wait_ms"`
}

func (s *service) parse(text []byte) (request, error) {
	r := request{Request: Request{Order: s.config.firstOrder(), Every: 1}, WaitMS: maxWait.Milliseconds()}
	if len(text) > maxRequest {
		return r, fmt.Errorf("a request has at most %d bytes, and this one %d", maxRequest, len(text))
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return r, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&r); err != nil {
		return r, fmt.Errorf(`a request is JSON such as {"epoch": 0, "batch": 0, "rank": 0, "world_size": 1}: %w`, err)
	}
	if r.Every < 0 || r.Every > maxWorldSize || r.WaitMS < 0 || r.WaitMS > maxWait.Milliseconds() {
		return r, fmt.Errorf("every must be from 0 to %d, and wait_ms from 0 to %d", maxWorldSize, maxWait.Milliseconds())
	}
	return r, nil
}

// resolve returns what to get for a request, or why there is no such batch.
func (r *request) resolve(l *Loader) (Request, error) {
	if r.namesSamples() || r.namesFrames() {
		return l.Choose(r.Order, &r.Choice)
	}
	err := l.Check(r.Order)
	if err == nil && (r.Batch < 0 || r.Batch >= l.Batches(r.Order)) {
		err = fmt.Errorf("rank %d has %d batches in an epoch, numbered from 0, and so no batch %d",
			r.Rank, l.Batches(r.Order), r.Batch)
	}
	return r.Request, err
}
