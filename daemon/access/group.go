package access

import (
	"context"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// group knows its members. A socket has a user but no groups, so membership is the user's: either the user
// database lists it, or a process of the user has the group, as systemd's SupplementaryGroups and containers give.
type group struct {
	id      string
	holders *scan[map[uint32]bool]

	turn     chan struct{}   // a lock that a context can give up on, since a directory server may hang
	listed   map[uint32]bool // what the user database has said
	listedAt time.Time
}

func newGroup(id uint32) *group {
	g := &group{id: strconv.FormatUint(uint64(id), 10), turn: make(chan struct{}, 1)}
	g.holders = newScan(func() map[uint32]bool {
		if id == unmappedGroup {
			return nil
		}
		return holdersOf(g.id)
	})
	return g
}

func (g *group) has(ctx context.Context, uid uint32) bool {
	if g.lists(ctx, uid) {
		return true
	}
	holders, err := g.holders.fresh(ctx)
	return err == nil && holders[uid]
}

// lists asks the user database about each user at most once a second.
func (g *group) lists(ctx context.Context, uid uint32) bool {
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return false
	}
	if time.Since(g.listedAt) > time.Second {
		g.listed, g.listedAt = map[uint32]bool{}, time.Now()
	}
	if _, isKnown := g.listed[uid]; !isKnown {
		g.listed[uid] = slices.Contains(listedGroups(uid), g.id)
	}
	return g.listed[uid]
}

// listedGroups includes the primary one.
func listedGroups(uid uint32) []string {
	account, err := user.LookupId(strconv.FormatUint(uint64(uid), 10))
	if err != nil {
		return nil
	}
	groups, _ := account.GroupIds() // a failure lets nobody in
	return groups
}

// holdersOf returns the users who have a process with a group.
func holdersOf(gid string) map[uint32]bool {
	holders := map[uint32]bool{}
	processes, _ := os.ReadDir("/proc")
	for _, process := range processes {
		if _, err := strconv.Atoi(process.Name()); err != nil {
			continue
		}
		status, _ := os.ReadFile(filepath.Join("/proc", process.Name(), "status")) // it may have ended
		if uid, groups := parseStatus(string(status)); slices.Contains(groups, gid) {
			holders[uid] = true
		}
	}
	return holders
}

// parseStatus returns a process's user and groups. What a setuid or setgid program has borrowed does not count.
func parseStatus(status string) (uid uint32, groups []string) {
	values := map[string][]string{}
	for line := range strings.Lines(status) {
		if key, value, _ := strings.Cut(line, ":"); key == "Uid" || key == "Gid" || key == "Groups" {
			values[key] = strings.Fields(value)
		}
	}
	users := slices.Compact(values["Uid"])
	if len(users) != 1 || len(values["Gid"]) == 0 {
		return 0, nil
	}
	id, err := strconv.ParseUint(users[0], 10, 32)
	if err != nil {
		return 0, nil
	}
	return uint32(id), append(values["Groups"], values["Gid"][0])
}
