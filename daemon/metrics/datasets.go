package metrics

import (
	"math"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/streamd-io/streamd/internal/recent"
	"github.com/streamd-io/streamd/internal/status"
)

func describeDataset(name, help string, labels ...string) *prometheus.Desc {
	return describe("dataset_"+name, help, append([]string{"dataset"}, labels...)...)
}

var (
	datasetState  = describeDataset("state", "1 for the state that the dataset is in, and 0 for the others.", "state")
	files         = describeDataset("files", "The files to index.")
	indexedFiles  = describeDataset("indexed_files", "The files that have been indexed, or found unreadable.")
	videos        = describeDataset("videos", "The videos, or the manifest's rows.")
	skippedVideos = describeDataset("skipped_videos", "The videos that are left out because they cannot be read.")
	shortVideos   = describeDataset("short_videos", "The videos that are too short to give a sample.")
	epochSamples  = describeDataset("epoch_samples", "The samples in an epoch, of all ranks together.")

	servedBatches  = describeDataset("batches_total", "The batches that were served.")
	servedSamples  = describeDataset("samples_total", "The samples in the batches that were served.")
	skippedSamples = describeDataset("skipped_samples_total", "The samples that stood in for unreadable ones.")
	failedBatches  = describeDataset("failed_batches_total", "The batches that were asked for and could not be made.")
	waited         = describeDataset("wait_seconds_total", "The time that requests have waited for their batches.")
	prefetchBytes  = describeDataset("prefetch_bytes", "The memory of batches that are made ahead or not yet taken.")
	prefetchLimit  = describeDataset("prefetch_limit_bytes", "The most memory for those.")

	trainers      = describeDataset("trainers", "The ranks that have asked for batches within a minute.")
	trainerWait   = describeDataset("trainer_wait_ratio", "The share of its time that the worst served of them waits.")
	trainerEpochs = describeDataset("trainer_epochs", "The epoch of the one that is least far, with its share of that.")

	remoteRequests = describeDataset("remote_requests_total", "The requests to the videos' servers.")
	remoteRetries  = describeDataset("remote_retries_total", "The tries at a server that failed and were repeated.")
	remoteBytes    = describeDataset("remote_read_bytes_total", "What has been read of files on servers.")

	cacheHits    = describeDataset("frame_cache_hits_total", "The frames that came from the frame cache.")
	cacheMisses  = describeDataset("frame_cache_misses_total", "The frames that it lacked.")
	cacheRead    = describeDataset("frame_cache_read_bytes_total", "What has been read from it.")
	cacheWritten = describeDataset("frame_cache_written_bytes_total", "What has been written to it.")
	cacheUsed    = describeDataset("frame_cache_used_bytes", "The size of its folder.")
	cacheLimit   = describeDataset("frame_cache_limit_bytes", "The most that its folder may hold.")
)

func (s scrape) dataset(d *status.Dataset) {
	for _, each := range status.DatasetStates {
		s.flag(datasetState, d.State == each, d.Name, each)
	}
	s.gauge(files, float64(d.Files), d.Name)
	s.gauge(indexedFiles, float64(d.Indexed), d.Name)
	if d.Videos > 0 {
		s.gauge(videos, float64(d.Videos), d.Name)
		s.gauge(skippedVideos, float64(d.SkippedVideos), d.Name)
		s.gauge(shortVideos, float64(d.ShortVideos), d.Name)
		s.gauge(epochSamples, float64(d.EpochSamples), d.Name)
	}
	s.counter(servedBatches, d.Batches, d.Name)
	s.counter(servedSamples, d.Samples, d.Name)
	s.counter(skippedSamples, d.SkippedSamples, d.Name)
	s.counter(failedBatches, d.FailedBatches, d.Name)
	s <- prometheus.MustNewConstMetric(waited, prometheus.CounterValue, d.Waited.Seconds(), d.Name)
	s.gauge(prefetchBytes, float64(d.PrefetchBytes), d.Name)
	s.gauge(prefetchLimit, float64(d.PrefetchLimit), d.Name)
	s.trainers(d)
	s.counter(remoteRequests, d.Remote.Requests, d.Name)
	s.counter(remoteRetries, d.Remote.Retries, d.Name)
	s.counter(remoteBytes, d.Remote.ReadBytes, d.Name)
	if c := d.FrameCache; c != nil {
		s.counter(cacheHits, c.Hits, d.Name)
		s.counter(cacheMisses, c.Misses, d.Name)
		s.counter(cacheRead, c.Read, d.Name)
		s.counter(cacheWritten, c.Written, d.Name)
		s.gauge(cacheUsed, float64(c.Used), d.Name)
		s.gauge(cacheLimit, float64(c.Limit), d.Name)
	}
}

// trainers has no series for each, since every start of a job would bring new ones.
func (s scrape) trainers(d *status.Dataset) {
	waiting, epochs := 0.0, math.Inf(1)
	for _, trainer := range d.Trainers {
		waiting = max(waiting, trainer.Waiting)
		epochs = min(epochs, float64(trainer.Epoch)+recent.Per(float64(trainer.Batch), float64(trainer.Batches)))
	}
	s.gauge(trainers, float64(len(d.Trainers)), d.Name)
	s.gauge(trainerWait, waiting, d.Name)
	if len(d.Trainers) > 0 {
		s.gauge(trainerEpochs, epochs, d.Name)
	}
}
