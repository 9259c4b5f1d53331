// Package client receives streamd's tensors and serves models to it. It needs neither cgo nor FFmpeg.
package client

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/tensor"
)

// Message is a received message. Its tensors may be in shared memory, so they are only to be read.
type Message struct {
	tensor.Message
	Subject string
	// Event is set for a message on an events subject, which has no tensors.
	Event *Event

	release func()
}

// Release lets the daemon use the message's memory again, after which its tensors may not be touched. Until then
// they never change. Messages that are never released are safe, but once they fill the shared memory, the rest are
// slower.
func (m *Message) Release() {
	if m.release != nil {
		m.release()
	}
}

// detach copies its tensors, which may then be changed and kept.
func (m *Message) detach() {
	for name, each := range m.Tensors {
		each.Data = bytes.Clone(each.Data)
		m.Tensors[name] = each
	}
}

// Image returns the tensor of a frame or batch.
func (m *Message) Image() tensor.Tensor { return m.Tensors["image"] }

// JPEGs returns the picture of each row, if the pipeline ends in jpeg.
func (m *Message) JPEGs() (files [][]byte) {
	for _, row := range rowsOf(m.Tensors, "jpeg", len(m.Samples)) {
		files = append(files, row.Data)
	}
	return files
}

// Load reads a file that `streamd export` has written, in either encoding.
func Load(path string) (*Message, error) {
	body, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	decode := tensor.Decode
	if filepath.Ext(path) == ".json" {
		decode = wire.DecodeJSON
	}
	content, err := decode(body)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Message{Message: *content, Subject: path}, nil
}

// Snapshot asks the daemon for a stream's latest tensor, with its detections if it has any.
// The subject is like snapshot.gate, with a prefix as for Subscribe.
func Snapshot(ctx context.Context, conn *nats.Conn, subject string) (*Message, error) {
	subject = completeSubject(subject)
	reply, err := conn.RequestWithContext(ctx, subject, nil)
	if err == nil {
		reply.Subject = subject
		err = wire.Refusal(reply)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", subject, err)
	}
	return read(ctx, conn, nil, reply)
}

func read(ctx context.Context, conn *nats.Conn, rings *wire.Rings, message *nats.Msg) (*Message, error) {
	body, release, err := wire.Reader{Conn: conn, Limit: wire.MaxBody, Rings: rings}.Read(ctx, message)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", message.Subject, err)
	}
	content, err := wire.Decode(message, body)
	if err != nil {
		release()
		return nil, fmt.Errorf("%s: %w", message.Subject, err)
	}
	return &Message{Message: *content, Subject: message.Subject, release: release}, nil
}
