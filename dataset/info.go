package dataset

import (
	"encoding/json"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/wire"
)

// info is the answer to what a dataset is.
type info struct {
	State   string `json:"state"` // indexing, ready or failed
	Subject string `json:"subject"`
	Host    string `json:"host"`
	Error   string `json:"error,omitempty"`
	Indexed int64  `json:"indexed"`
	Videos  int64  `json:"videos"`
	*readyInfo
}

type readyInfo struct {
	Fingerprint    string   `json:"fingerprint"`
	Parts          Parts    `json:"parts"`
	Summary        Summary  `json:"summary"`
	Classes        []string `json:"classes"`
	DType          string   `json:"dtype"`
	Samples        int      `json:"samples"`
	Batches        int      `json:"batches"`
	FewestBatches  int      `json:"fewest_batches"`
	Seed           int      `json:"seed"`
	BatchSize      int      `json:"batch_size"`
	MaxBatchSize   int      `json:"max_batch_size"`
	ShortVideos    int      `json:"short_videos"`
	SkippedVideos  int      `json:"skipped_videos"`
	SkippedSamples int64    `json:"skipped_samples"`
}

func (s *service) describe(m *nats.Msg) {
	if !wire.WantsReply(m) {
		return
	}
	r, err := s.parse(m.Data)
	answer := info{State: "indexing", Subject: s.direct, Indexed: s.indexed.Load(), Videos: s.videos.Load()}
	answer.Host, _ = os.Hostname()
	if failure := s.failure.Load(); failure != nil {
		answer.State = "failed"
		answer.Error = (*failure).Error()
	} else if l := s.loader.Load(); l != nil && err == nil {
		answer.State = "ready"
		answer.readyInfo, err = l.info(r.Order)
	}
	if err != nil {
		s.refuse(m, codeRequest, err)
		return
	}
	body, _ := json.Marshal(answer) // strings and integers always encode
	s.reply(nats.NewMsg(m.Reply), wire.Body{Data: body}, wire.Published)
}

func (l *Loader) info(o Order) (*readyInfo, error) {
	if err := l.Check(o); err != nil {
		return nil, err
	}
	last := o
	last.Rank = o.WorldSize - 1
	return &readyInfo{
		Fingerprint: l.Parts.Sum(), Parts: l.Parts, Summary: l.Summary,
		Classes: append([]string{}, l.ClassNames...), DType: string(l.room[0].image.DType),
		Samples: l.Samples(), Batches: l.Batches(o), Seed: o.Seed, BatchSize: o.BatchSize,
		MaxBatchSize: l.largestBatch(), FewestBatches: l.Batches(last),
		ShortVideos: l.Short, SkippedVideos: l.Skipped, SkippedSamples: l.SkippedSamples(),
	}, nil
}
