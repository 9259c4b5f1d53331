package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/shm"
	"github.com/streamd-io/streamd/test/testnats"
)

func TestAReplyGoesThroughSharedMemoryWholeOrNotAtAll(t *testing.T) {
	conn := testnats.Connect(t, testnats.Start(t, &server.Options{}).ClientURL())
	folder := t.TempDir()
	store, err := NewReplyStore(conn, 1<<30)
	ring := filepath.Join(folder, "streamd-daemon.ring")
	dead := filepath.Join(folder, "streamd-dead"+shm.ReplySuffix)
	magic := []byte(shm.Magic)
	if err := errors.Join(err, os.WriteFile(ring, magic, 0o600), os.WriteFile(dead, magic, 0o600)); err != nil {
		t.Fatal(err)
	}
	request := &nats.Msg{Header: nats.Header{HeaderBody: {Shared}}}
	request.Data, _ = json.Marshal(shm.Place{Path: ring})
	var replies ReplyFiles
	reply := func(value byte) (*nats.Msg, []byte) {
		body, retention, err := replies.Put(bytes.Repeat([]byte{value}, minShared), request)
		if err != nil {
			t.Fatal(err)
		}
		message := nats.NewMsg("")
		store.Attach(message, body, retention)
		return message, body.Data
	}
	read := func(message *nats.Msg, folder string) ([]byte, error) {
		body, _, err := Reader{Conn: conn, Limit: MaxBody, ReplyFolder: folder}.Read(t.Context(), message)
		testnats.Eventually(t, "the file is free", func() bool {
			replies.mutex.Lock()
			defer replies.mutex.Unlock()
			return replies.lent == 0
		})
		return body, err
	}

	first, kept := reply(1)
	clear(kept) // so only the file has it
	if body, err := read(first, folder); err != nil || bytes.Count(body, []byte{1}) != minShared {
		t.Errorf("the file was not read (%v)", err)
	}
	second, kept := reply(2)
	clear(kept)
	if body, err := read(second, t.TempDir()); err != nil || bytes.Count(body, []byte{0}) != minShared {
		t.Errorf("a file in another folder should be fetched, not read (%v)", err)
	}
	if _, err := read(first, folder); !errors.Is(err, ErrExpired) {
		t.Errorf("a reply that was written over gave %v", err)
	}
	for n := range maxReplyFiles + 1 {
		message, _ := reply(3)
		if (message.Header.Get(HeaderBody) == Shared) != (n < maxReplyFiles) {
			t.Errorf("unread reply %d has the header %v", n, message.Header)
		}
	}
	store.Close()
	replies.Close()
	if left, _ := filepath.Glob(filepath.Join(folder, "*")); len(left) != 1 || left[0] != ring {
		t.Errorf("the folder holds %v", left)
	}
}
