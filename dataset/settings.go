package dataset

import (
	"github.com/streamd-io/streamd/dataset/storage"
	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/stages"
)

// Config is a dataset as the config file gives it.
type Config struct {
	Settings
	Name     string
	Place    string // in the config, as file:line:col
	Folder   string // that the patterns are relative to
	Pipeline *stages.Pipeline
	Siblings []*Config `json:"-"` // if only this one is run: all the datasets of its config
	Store    *storage.Store
	isRemote bool // some video is on a server
}

// Settings are the keys of a dataset beside its pipeline.
type Settings struct {
	Videos
	Servers
	Sampling
	Batching
	ingest.PictureSettings
	Transport   string `key:"transport" enum:"inline shm cuda" doc:"How batches travel: in the NATS message, in shared memory, or in the GPU's memory."`
	PrefetchMiB int    `key:"prefetch_mib" range:"1 1048576" doc:"The memory for batches that are made ahead, for all trainers together."`
	Workers     int    `key:"workers" range:"1 4096" doc:"How many clips are decoded at once. Without it, one on each core, and 32 more for videos at URLs."`
	Decoder     string `key:"decoder" enum:"cpu nvdec" doc:"nvdec decodes on the GPU that the stages run on."`
	Cache       string `key:"cache" doc:"The folder for the videos' indexes. Without it, streamd/indexes in the user's cache folder."`

	FrameCache *FrameCacheSettings `key:"frame_cache" doc:"Keeps frames on disk, so that later epochs decode nothing."`
}

// DefaultSettings returns those of a dataset that sets no key.
func DefaultSettings() Settings {
	return Settings{
		Servers:   Servers{TLSVerify: true},
		Sampling:  Sampling{BatchSize: 1, Remainder: "pad", OnError: "fail", PixelAspect: "stored", Fuse: true},
		Transport: "shm", PrefetchMiB: 1024, Decoder: ingest.DecoderCPU, PictureSettings: ingest.DefaultPictureSettings,
	}
}

// NewConfig checks the settings that were read from a node, reports their mistakes to it, and fills in what follows.
func NewConfig(name, node strict.Node, settings Settings, pipeline *stages.Pipeline) *Config {
	c := &Config{Settings: settings, Name: name.Name(), Place: name.Place(), Pipeline: pipeline}
	c.Folder = node.Resolve(".")
	c.Cache = node.Resolve(c.Cache)
	c.checkServers(node)
	c.checkVideos(node)
	c.checkSampling(node)
	c.checkOutputs(node)
	c.checkFrameCache(node)
	c.Clip.FillIn()
	return c
}

func (s *Settings) usesNVDEC() bool { return s.Decoder == "nvdec" }
