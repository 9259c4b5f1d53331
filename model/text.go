package model

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/streamd-io/streamd/tensor"
)

// maxTextBytes leaves room for the escapes that a text gains in a message's metadata.
const maxTextBytes = 1 << 20

// parseReply tells text from tensors by the body alone, so a worker needs no header. A safetensors file starts
// with its header's length as 64 bits, of which the upper ones are zero.
func parseReply(body []byte) (reply Reply, err error) {
	const lengthBytes = 8
	switch {
	case bytes.IndexByte(body[:min(len(body), lengthBytes)], 0) >= 0:
		reply.Outputs, err = tensor.Load(body)
	case len(body) > maxTextBytes:
		err = fmt.Errorf("the reply is not a safetensors file, and as text its %d bytes are over the limit of %d",
			len(body), maxTextBytes)
	case !utf8.Valid(body):
		err = fmt.Errorf("the reply of %d bytes is not a safetensors file, nor UTF-8 text", len(body))
	default:
		reply.Text = string(body)
	}
	return reply, err
}
