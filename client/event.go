package client

import (
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/status"
)

// Event is a change in a stream's state, with the fields that docs/messages.md lists.
type Event = status.Event

func readEvent(message *nats.Msg) (*Message, error) {
	event := &Event{}
	if err := json.Unmarshal(message.Data, event); err != nil {
		return nil, fmt.Errorf("%s: the event is malformed: %w", message.Subject, err)
	}
	if event.Event == "" || event.Stream == "" {
		return nil, fmt.Errorf("%s: the event has no name, or no stream", message.Subject)
	}
	read := &Message{Subject: message.Subject, Event: event}
	read.Run = event.Run
	return read, nil
}
