package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/stages"
)

func digest(values ...any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(values) // they are finite numbers and text
	return hex.EncodeToString(hash.Sum(nil))
}

// digests remembers pipelines, which thousands of streams may share.
type digests map[*stages.Pipeline]string

func (d digests) pipeline(p *stages.Pipeline) string {
	if d[p] == "" {
		d[p] = digest(p.String(), p.Later)
	}
	return d[p]
}

// fingerprint leaves out what a running stream can take on: its expect and requires, and who else feeds its batches.
func (c *Config) fingerprint() {
	known, public := digests{}, []string{}
	for _, b := range c.Batches {
		b.Fingerprint = digest(b.Name, b.Size, b.Wait, b.Pad, b.Transport, known.pipeline(b.Pipeline))
	}
	for i := range c.Streams {
		s, outputs := &c.Streams[i], []string{}
		for _, o := range s.Outputs {
			batch := ""
			if o.Batch != nil {
				batch = o.Batch.Fingerprint
			}
			outputs = append(outputs, digest(o.Name, o.OutputKeys, known.pipeline(o.Pipeline), batch))
		}
		slices.Sort(outputs)
		s.Fingerprint = digest(s.Source, s.Settings, outputs)
		public = append(public, digest(s.Name, withoutSecrets(s), s.Expect, s.Requires, outputs))
	}
	slices.Sort(public)
	c.Digest = digest(public)[:8]
}

// withoutSecrets has nothing that could be guessed from its digest, and no path, which may differ between nodes.
func withoutSecrets(s *settings.Stream) []any {
	keys, source := s.Settings, ""
	keys.Username, keys.Password, keys.PasswordFile, keys.FFmpegOptions = "", "", "", nil
	if s.Location.Kind != location.File {
		source = s.Location.String()
	}
	return []any{source, keys, slices.Sorted(maps.Keys(s.FFmpegOptions))}
}

// Reloaded returns the config that a daemon goes on with once it has read next, and the keys that it cannot follow.
func (c *Config) Reloaded(next *Config) (merged *Config, needRestart []string) {
	merged = new(*c)
	merged.Streams, merged.Batches = next.Streams, next.Batches
	merged.Includes = next.Includes
	merged.Digest, merged.Cluster.Labels = next.Digest, next.Cluster.Labels
	for key, both := range map[string][2]any{
		"device": {c.Device, next.Device}, "nats": {c.NATS, next.NATS},
		"http": {c.HTTP, next.HTTP}, "shm": {c.SharedMemory, next.SharedMemory},
		"cluster": {merged.Cluster, next.Cluster}, "datasets": {c.datasetDigests(), next.datasetDigests()},
	} {
		if !reflect.DeepEqual(both[0], both[1]) {
			needRestart = append(needRestart, key)
		}
	}
	slices.Sort(needRestart)
	return merged, needRestart
}

func (c *Config) datasetDigests() map[string]string {
	known, all := digests{}, map[string]string{}
	for _, d := range c.Datasets {
		all[d.Name] = digest(d.Settings, known.pipeline(d.Pipeline))
	}
	return all
}
