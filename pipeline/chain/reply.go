package chain

import (
	"encoding/json"
	"fmt"

	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/tensor"
)

// split gives each frame of a batch its rows of the reply.
func (n *inference) split(batch *item, reply model.Reply) error {
	total, first := len(batch.Samples), 0
	if reply.Outputs == nil {
		return splitTextAmong(batch.parts, reply.Text, total)
	}
	for name, t := range reply.Outputs {
		if n.checker == nil && (len(t.Shape) == 0 || t.Shape[0] != total) { // a checker has found all that its stage needs
			return fmt.Errorf("each output for this batch must be [%d,…], and %.40q is %v", total, name, t.Shape)
		}
	}
	for _, part := range batch.parts {
		part.Tensors = someRows(reply.Outputs, first, len(part.Samples), total)
		first += len(part.Samples)
	}
	return nil
}

// someRows returns a run of rows of those outputs that have total.
func someRows(outputs map[string]tensor.Tensor, first, count, total int) map[string]tensor.Tensor {
	some := map[string]tensor.Tensor{}
	for name, t := range outputs {
		if len(t.Shape) > 0 && t.Shape[0] == total {
			some[name] = rows.Run(t, first, count)
		}
	}
	return some
}

// splitTextAmong gives a frame with one row its entry, and one with several a list of theirs.
func splitTextAmong(frames []*item, text string, total int) error {
	entries, err := entriesOf(text, total)
	if err != nil {
		return err
	}
	for _, frame := range frames {
		own := entries[:len(frame.Samples)]
		entries = entries[len(own):]
		if len(own) == 1 {
			frame.Text = textOf(own[0])
		} else {
			list, _ := json.Marshal(own) // they have been parsed
			frame.Text = string(list)
		}
	}
	return nil
}

// splitText returns each row's part of a text reply.
func splitText(text string, rows int) (each []string, err error) {
	entries, err := entriesOf(text, rows)
	for _, entry := range entries {
		each = append(each, textOf(entry))
	}
	return each, err
}

// entriesOf reads a JSON list with an entry for each row. The reply to a lone row may be any text.
func entriesOf(text string, rows int) (entries []json.RawMessage, err error) {
	if json.Unmarshal([]byte(text), &entries) == nil && len(entries) == rows {
		return entries, nil
	}
	if rows > 1 {
		return nil, fmt.Errorf("text in reply to %d rows must be a JSON list with an entry for each, and this is %.60q",
			rows, text)
	}
	whole, err := json.Marshal(text)
	return []json.RawMessage{whole}, err
}

// textOf returns a string as it is, and anything else as its JSON.
func textOf(entry json.RawMessage) string {
	var text string
	if entry[0] == '"' && json.Unmarshal(entry, &text) == nil {
		return text
	}
	return string(entry)
}
