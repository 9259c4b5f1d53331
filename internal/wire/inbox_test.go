package wire

import (
	"strings"
	"testing"
)

func TestOnlyAnInboxIsOne(t *testing.T) {
	const random = "R5Kx0vNn2c8VbqWm3TzYa1"
	for want, subjects := range map[bool][]string{
		true: {
			"_INBOX.a", "_INBOX." + random + ".x1", "_INBOX_gate." + random, "_R_.UE3Zr2.k9Qw1d",
			"private." + random, "site.a.replies." + random + ".7",
			"_INBOX.0f8fad5bd9cb469fa16570867728950e.7c9e6679742540de944be07fc1f90ae7",
		},
		false: {
			"", "doors.open", "_INBOX", "_INBOX.", "_INBOX.>", "_INBOX.*.a", "_INBOX.a b", "_INBOX.a\n",
			"$JS.API.STREAM.DELETE." + random, "streamd.frames." + random, "site.cluster.a." + random + ".status",
			"_INBOX.workers.models.yolo", "_INBOX.readers.streamd.frames.a", "_INBOX." + strings.Repeat("a", 4000),
			"devices.0f8fad5bd9cb469fa16570867728950e.unlock", "streamd.bodies.ABCDEFGHIJKLMNOPQRSTUVWXYZ.1",
		},
	} {
		for _, subject := range subjects {
			if IsInbox(subject) != want {
				t.Errorf("IsInbox(%.80q) is %t", subject, !want)
			}
		}
	}
}
