package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/pipeline"
)

const (
	recordVersion = 1
	// maxRelease is how long a file waits for its last owner, if that lives, to learn of the move and to drain.
	maxRelease = 10 * time.Second
)

// ErrSuperseded means that another node has claimed a file since this one did.
var ErrSuperseded = errors.New("another node has taken the file over")

// Mark is what is kept of a file. The digests say what the bookmark is of.
type Mark struct {
	Settings string `json:"settings"`
	Content  string `json:"content,omitempty"` // if it is known
	pipeline.Bookmark
	// Held means that its owner may publish more, so that a successor should wait.
	Held bool `json:"held,omitempty"`
}

// record is the value of a file's key. It is apart from the table, which a node of any version rewrites whole.
type record struct {
	Version int    `json:"version"`
	Owner   string `json:"owner"`
	Lease   uint64 `json:"lease"`
	Mark
}

// Claim is the right to write a file's mark. It serves one goroutine.
type Claim struct {
	member   *Member
	stream   string
	lease    func() uint64
	revision uint64
}

func (m *Member) fileKey(stream string) string { return "files." + m.options.Prefix + "." + stream }

// Claim takes a file over once its last owner has let go or is lost. From then on that one's writes fail, so whatever
// it still publishes, this node does too. Begin turns the mark that was stored into the first of this node's.
// It fails only when ctx ends.
func (m *Member) Claim(ctx context.Context, stream string, lease func() uint64, begin func(Mark) Mark) (
	*Claim, Mark, error,
) {
	c := m.Reclaim(stream, lease)
	warnings := rate.Sometimes{Interval: time.Minute}
	for began := time.Now(); ctx.Err() == nil; grace.Sleep(ctx, pollInterval) {
		found, err := c.read(ctx)
		isHeld := found.Held && m.isAlive(found.Owner) && time.Since(began) < maxRelease
		if err == nil && !isHeld && found.Lease <= lease() {
			mark := begin(found.Mark)
			// A write that is given up may still arrive, and nobody would then let go of the file.
			if err = c.write(context.WithoutCancel(ctx), mark); err == nil {
				return c, mark, nil
			}
		}
		if err != nil && !errors.Is(err, errConflict) && ctx.Err() == nil {
			warnings.Do(func() { slog.Warn("the stream waits for its bookmark", "stream", stream, "cause", err) })
			grace.Sleep(ctx, beatInterval)
		}
	}
	return nil, Mark{}, ctx.Err()
}

// Reclaim is Claim for a stream that starts again on the same node, with no use for its mark. It never waits, so a
// reload works while the store is away. The first Save finds out whether the file is still this node's.
func (m *Member) Reclaim(stream string, lease func() uint64) *Claim {
	return &Claim{member: m, stream: stream, lease: lease}
}

func (m *Member) isAlive(id string) bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	p := m.peers[id]
	return m.table.has(id) || p != nil && time.Since(p.heard) <= deadAfter-beatInterval
}

// read returns an empty record if there is none, or none that makes sense.
func (c *Claim) read(ctx context.Context) (record, error) {
	text, revision, err := c.member.keys.get(ctx, c.member.fileKey(c.stream))
	if err != nil {
		return record{}, c.member.keys.failure(err)
	}
	c.revision = revision
	return parseRecord(text)
}

func parseRecord(text []byte) (found record, err error) {
	err = json.Unmarshal(text, &found)
	if found.Version > recordVersion {
		const message = "the bookmark has format %d, and this streamd knows only %d; upgrade it"
		return record{}, fmt.Errorf(message, found.Version, recordVersion)
	}
	if err != nil {
		found = record{}
	}
	return found, nil
}

func (c *Claim) write(ctx context.Context, mark Mark) error {
	text, _ := json.Marshal(record{recordVersion, c.member.id, c.lease(), mark}) // strings and integers always encode
	revision, err := c.member.keys.update(ctx, c.member.fileKey(c.stream), text, c.revision)
	if err != nil {
		return c.member.keys.failure(err)
	}
	c.revision = revision
	return nil
}

// Save stores a mark, unless the claim is superseded.
func (c *Claim) Save(ctx context.Context, mark Mark) error {
	err := c.write(ctx, mark)
	if !errors.Is(err, errConflict) {
		return err
	}
	// The key may only be lost, or have a write of this node's whose answer was.
	fresh := *c
	found, err := fresh.read(ctx)
	if err != nil {
		return err
	}
	if found.Owner != "" && found.Owner != c.member.id {
		return ErrSuperseded
	}
	*c = fresh
	return c.write(ctx, mark)
}

// Forget removes the marks of streams that a reload has removed, once no node offers them. They then play anew.
func (m *Member) Forget(streams []string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, stream := range streams {
		m.removed[stream] = time.Now()
	}
}

// forgetRemoved leaves a stream that other nodes go on offering to the last of them.
func (m *Member) forgetRemoved(ctx context.Context) error {
	for _, stream := range m.unwanted() {
		if err := m.keys.purge(ctx, m.fileKey(stream)); err != nil {
			return m.keys.failure(err)
		}
		m.mutex.Lock()
		delete(m.removed, stream)
		m.mutex.Unlock()
	}
	return nil
}

func (m *Member) unwanted() []string {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if len(m.removed) == 0 {
		return nil
	}
	maps.DeleteFunc(m.removed, func(_ string, when time.Time) bool { return time.Since(when) > rolloutTime })
	unwanted := maps.Clone(m.removed)
	for stream := range m.leases {
		delete(unwanted, stream)
	}
	return slices.Collect(maps.Keys(unwanted))
}
