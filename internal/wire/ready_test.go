package wire

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
)

func FuzzParseReady(f *testing.F) {
	f.Add("_INBOX.a", "2", "1")
	f.Add("$JS.API.STREAM.DELETE.a", "1", "0")
	f.Add("_INBOX.>", "99999", "-1")
	f.Fuzz(func(t *testing.T, worker, room, held string) {
		ready, ok := ParseReady(&nats.Msg{Reply: worker, Header: nats.Header{headerRoom: {room}, headerHeld: {held}}})
		if !ok {
			return
		}
		isInbox := strings.HasPrefix(ready.Worker, "_INBOX.") && !strings.ContainsAny(ready.Worker, " *>\r\n")
		again, _ := ParseReady(ready.Msg("a"))
		if !isInbox || ready.Room < 0 || ready.Room > MaxRoom || ready.Held < 0 || again != ready {
			t.Errorf("it took %+v, and that as %+v", ready, again)
		}
	})
}
