package store

import (
	"cmp"
	"time"

	"github.com/streamd-io/streamd/internal/strict"
)

// Settings says where results are kept, and for how long.
type Settings struct {
	Folder   string        `key:"folder,bare" doc:"Where the embedded server keeps them."`
	Keep     time.Duration `key:"keep" doc:"The age at which a result is removed. Without it, 168h."`
	GiB      float64       `key:"gib" range:"0.001 1000000" doc:"The size at which the oldest are removed. Without it, 10."`
	Replicas int           `key:"replicas" range:"1 5" doc:"On how many NATS servers a new store is kept. Without it, 3 if NATS is a cluster."`
}

// Complete fills in the keys that a config has left out, and reports its mistakes to it.
func (s *Settings) Complete(node strict.Node, isEmbedded bool) {
	s.Keep, s.GiB = cmp.Or(s.Keep, 168*time.Hour), cmp.Or(s.GiB, 10)
	switch {
	case isEmbedded && s.Folder == "":
		node.Errorf("the embedded server needs a folder for the store, as in `store: {folder: results}`")
	case isEmbedded && s.Replicas > 1:
		node.At("replicas").Errorf("the embedded server keeps one copy; more need nats.url, and a cluster of servers")
	case !isEmbedded && s.Folder != "":
		node.At("folder").Errorf("folder is for the embedded server, which does not run when url is set; " +
			"remove it (`store: {}` is enough), and that server keeps the results")
	case s.Keep < time.Second:
		node.At("keep").Errorf("keep must be at least 1s")
	}
	s.Folder = node.Resolve(s.Folder)
}

func (s *Settings) bytes() int64 { return int64(s.GiB * (1 << 30)) }
