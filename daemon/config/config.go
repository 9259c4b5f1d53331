// Package config reads and checks the config file. It is not for other programs.
package config

import (
	"errors"
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/dataset"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/internal/textfile"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/sink"
)

const (
	maxFileBytes = 4 << 20
	maxNamed     = 4096 // each of pipelines, batches and datasets
)

// Config is a checked config.
type Config struct {
	Device       Device
	NATS         NATS
	HTTP         HTTP
	SharedMemory sink.SharedMemory
	Cluster      Cluster
	Streams      []settings.Stream
	Batches      []*settings.Batch
	Datasets     []*dataset.Config
	// Digest is the same for configs with the same streams, but for their secrets and paths.
	Digest string
	// Includes is set if it has an include, and Unmatched has the place of each pattern there that adds no file.
	Includes  bool
	Unmatched []string
	// HasHTTP is set if it has that section, and OnlyTrains if it has nothing that is meant for a shared daemon.
	HasHTTP, OnlyTrains bool
	// IsPrivate is set for a daemon that a trainer has started, perhaps beside others of the same config.
	IsPrivate bool

	files snapshot
	used  textfile.Stamps // of its models
	piped []byte          // its text, if that cannot be read again
}

type fileKeys struct {
	Device       strict.Node `key:"device" doc:"Where the stages run: auto, cpu, cuda or cuda:N."`
	NATS         strict.Node `key:"nats" doc:"The server to publish to."`
	HTTP         strict.Node `key:"http" doc:"The status page, the API, the metrics and the probes."`
	Cluster      strict.Node `key:"cluster" doc:"Shares the streams with other daemons."`
	SharedMemory strict.Node `key:"shm" doc:"Where tensors lie that travel by shared memory."`
	Pipelines    strict.Node `key:"pipelines" doc:"Lists of stages, by name."`
	Defaults     strict.Node `key:"defaults" doc:"Any key of a stream, for all streams."`
	Streams      strict.Node `key:"streams" doc:"The sources and what to make of them, by name."`
	Include      strict.Node `key:"include" doc:"One or more globs, such as cameras.d/*.yaml, for files that hold more streams."`
	Batches      strict.Node `key:"batches" doc:"Frames of several streams in one tensor, by name."`
	Datasets     strict.Node `key:"datasets" doc:"Recorded video for training, by name."`
}

// Defaults returns the config of a file that sets nothing.
func Defaults() *Config {
	return &Config{
		Device:       Device{Kind: Auto},
		NATS:         NATS{Listen: "127.0.0.1:4222", Prefix: "streamd", KeepMiB: 256},
		SharedMemory: sink.DefaultSharedMemory(),
		HTTP:         HTTP{Listen: "127.0.0.1:9480"},
	}
}

// UsesWorkers reports whether any pipeline has a model in another process.
func (c *Config) UsesWorkers() bool {
	isRemote := func(m plan.Model) bool { return m.Subject != "" }
	asks := func(o settings.Output) bool { return slices.ContainsFunc(o.Pipeline.Models(), isRemote) }
	return slices.ContainsFunc(c.Streams, func(s settings.Stream) bool { return slices.ContainsFunc(s.Outputs, asks) })
}

// AwaitsStreams reports whether streams are meant to come later, so that a daemon does not end by itself.
func (c *Config) AwaitsStreams() bool { return c.Includes || len(c.Streams)+len(c.Datasets) == 0 }

// Load reads a config file and those that it includes. The error has one line for each mistake.
func Load(path string) (*Config, error) {
	text, err := readOrTakeKept(path)
	if err != nil {
		return nil, err
	}
	c, err := Parse(path, text)
	if err == nil && errors.Is(textfile.Check(path), textfile.ErrNotRegular) {
		c.piped = text
	}
	return c, err
}

// Read returns the text of a config file, which may be a pipe.
func Read(path string) ([]byte, error) {
	text, err := textfile.ReadArgument(path, maxFileBytes)
	return text, explainRead(path, err)
}

func explainRead(path string, err error) error {
	if errors.Is(err, textfile.ErrTooLong) {
		err = fmt.Errorf("it is over the limit of %d MiB for a config; a video goes after --source", maxFileBytes>>20)
	}
	if err == nil {
		return nil
	}
	if secret.Path(path) != path {
		return fmt.Errorf("cannot read the config: %w", err)
	}
	return fmt.Errorf("%s: %w", path, err)
}

func isWithinLimit(named strict.Node, what strict.Own) bool {
	count := 0
	for name := range named.Entries() {
		count++
		if count > maxNamed {
			name.Errorf("a config has at most %d %s", maxNamed, what)
			return false
		}
	}
	return true
}

// Parse is Load for a file that has been read.
func Parse(path string, text []byte) (*Config, error) {
	main := content{text: string(text)}
	config, _, err := parse(path, main.text, func(found []pattern) snapshot { return takeSnapshot(path, main, found) })
	return config, err
}

// parse returns the stamps of the config's models even if it has mistakes, since a change to one may mend those.
func parse(path, text string, find func([]pattern) snapshot) (*Config, textfile.Stamps, error) {
	root, err := strict.Parse(path, []byte(text))
	if err != nil {
		return nil, nil, err
	}
	if root.IsNull() { // as a failed write leaves it
		root.Errorf("the config is empty; add `streams: {cam: clip.mp4}`, or `streams: {}` to wait for some")
	}
	var keys fileKeys
	root.Decode(&keys)
	config := Defaults()
	patterns := readPatterns(keys.Include)
	config.Includes = len(patterns) > 0
	config.files = find(patterns)
	config.HasHTTP = keys.HTTP.Exists()
	config.OnlyTrains = !keys.Streams.Exists() && !config.Includes && !keys.Cluster.Exists() && !keys.NATS.Exists()
	if keys.Device.Exists() {
		config.Device.read(keys.Device)
	}
	if keys.NATS.Exists() {
		config.NATS.read(keys.NATS)
	}
	if keys.HTTP.Exists() {
		config.HTTP.read(keys.HTTP)
	}
	if keys.Cluster.Exists() {
		config.Cluster.read(keys.Cluster, config.NATS)
	}
	if keys.SharedMemory.Exists() {
		config.SharedMemory.Read(keys.SharedMemory)
	}
	if isWithinLimit(keys.Pipelines, "named pipelines") && isWithinLimit(keys.Batches, "batches") &&
		isWithinLimit(keys.Datasets, "datasets") {
		pipelines := readPipelines(keys.Pipelines)
		config.readStreams(keys, config.readIncluded(path, patterns), pipelines)
		config.checkModels()
		config.readDatasets(keys.Datasets, pipelines)
	}
	if err := root.Err(); err != nil {
		return nil, root.Used(), err
	}
	config.fingerprint()
	config.used = root.Used()
	return config, config.used, nil
}
