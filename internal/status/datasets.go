package status

import "time"

// The states of a dataset, beside Failed.
const (
	Indexing = "indexing"
	Ready    = "ready"
)

// DatasetStates are those that a served dataset can be in.
var DatasetStates = []string{Indexing, Ready, Failed}

// Dataset is one that a daemon serves.
type Dataset struct {
	Name  string `json:"name"`
	Node  string `json:"node"`
	State string `json:"state"`
	Finding
	// Indexed and Files count files. The videos are entries, of which a manifest may have several for one file.
	Indexed       int64          `json:"indexed"`
	Files         int64          `json:"files"`
	Videos        int            `json:"videos"`
	ShortVideos   int            `json:"short_videos"`
	SkippedVideos int            `json:"skipped_videos"`
	Skipped       []SkippedVideo `json:"skipped,omitempty"` // the first few
	EpochSamples  int            `json:"epoch_samples"`

	Rate           float64    `json:"rate"` // samples a second
	Batches        int64      `json:"batches"`
	Samples        int64      `json:"samples"`
	SkippedSamples int64      `json:"skipped_samples"`
	FailedBatches  int64      `json:"failed_batches"`
	LastError      *LastError `json:"last_error,omitempty"` // of a failed batch or a skipped sample

	PrefetchBytes int         `json:"prefetch_bytes"`
	PrefetchLimit int         `json:"prefetch_limit_bytes"`
	Remote        Remote      `json:"remote,omitzero"`
	FrameCache    *FrameCache `json:"frame_cache,omitempty"`
	Trainers      []Trainer   `json:"trainers"`

	Waited time.Duration `json:"-"`
}

// SkippedVideo is one that cannot be read.
type SkippedVideo struct {
	Path  string `json:"path"`
	Cause string `json:"cause"`
}

// Remote counts what has been asked of the videos' servers.
type Remote struct {
	Requests  int64 `json:"requests"`
	Retries   int64 `json:"retries"`
	ReadBytes int64 `json:"read_bytes"`
}

// FrameCache counts frames, and then bytes.
type FrameCache struct {
	Hits    int64 `json:"hits"`
	Misses  int64 `json:"misses"`
	Read    int64 `json:"read_bytes"`
	Written int64 `json:"written_bytes"`
	Used    int64 `json:"used_bytes"`
	Limit   int64 `json:"limit_bytes"`
}

// Trainer is a rank that has asked for batches of late, itself or through its loader's workers.
type Trainer struct {
	Rank      int    `json:"rank"`
	WorldSize int    `json:"world_size"`
	Host      string `json:"host,omitempty"`
	PID       int    `json:"pid,omitempty"`
	Epoch     int    `json:"epoch"`
	// Batch is how far it is in the epoch's Batches. A trainer that chooses its own samples has neither.
	Batch   int     `json:"batch"`
	Batches int     `json:"batches"`
	Rate    float64 `json:"rate"` // samples a second
	// Waiting is the share of its time that it waits for batches. Unless the trainer has Measured that itself, it is
	// the share in which a request waited, which is more if the trainer asks ahead.
	Waiting  float64 `json:"waiting"`
	Measured bool    `json:"measured"`
	Starved  bool    `json:"starved,omitempty"`
	Asked    int64   `json:"asked_ns"`
}
