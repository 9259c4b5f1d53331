// Package access lets in the users of this host who may see pictures and results with no login.
// It is not for other programs.
package access

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// Users are the daemon's own user, root, and the members of shm.group.
type Users struct {
	section  string
	group    *group // nil without shm.group
	warnings rate.Sometimes
}

// New takes the config's section that sets up the server, and the number of shm.group or else -1.
func New(section string, groupID int) *Users {
	users := &Users{section: section, warnings: rate.Sometimes{Interval: time.Minute}}
	if groupID >= 0 {
		users.group = newGroup(uint32(groupID))
	}
	return users
}

// Check returns nil if one of the users holds the other end of a connection that the daemon has accepted.
// The error is for the one who is refused, and says which keys would let them in.
func (u *Users) Check(ctx context.Context, conn *net.TCPConn) error {
	uid, err := peerUser(ctx, conn)
	if err == nil && uid == unmappedUser {
		err = errOutsideNamespace
	}
	switch {
	case err != nil:
		return fmt.Errorf("streamd cannot tell which user is asking (%w), so it serves no pictures or results; "+
			"in its config, set %s.token, or %[2]s.allow_anonymous: true", err, u.section)
	case uid == 0 || int(uid) == os.Geteuid() || u.group != nil && u.group.has(ctx, uid):
		return nil
	default:
		return fmt.Errorf("streamd serves pictures and results only to its own user, root and members of shm.group; "+
			"to let user %d in, set shm.group in its config, or %s.token, or %[2]s.allow_anonymous: true", uid, u.section)
	}
}

// Log tells the operator of a refusal, at most once a minute.
func (u *Users) Log(refusal error) {
	u.warnings.Do(func() { slog.Warn("refusing a client", "server", u.section, "cause", refusal) })
}

var unmappedUser, unmappedGroup = unmappedID("uid"), unmappedID("gid")

// unmappedID returns the number under which the kernel shows every user or group that the daemon's user namespace
// has no number for. It stands for many, so it must match nothing, not even a daemon that runs under it.
func unmappedID(kind string) uint32 {
	const noID, usual = 1<<32 - 1, 65534
	ranges, _ := os.ReadFile("/proc/self/" + kind + "_map")
	if slices.Equal(strings.Fields(string(ranges)), []string{"0", "0", "4294967295"}) {
		return noID
	}
	text, _ := os.ReadFile("/proc/sys/kernel/overflow" + kind)
	id, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 32)
	if err != nil {
		return usual
	}
	return uint32(id)
}
