package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/streamd-io/streamd/dataset"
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

func (s scrape) dataset(d *dataset.Status) {
	for _, each := range dataset.States {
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
	s.counter(failedBatches, d.Failed, d.Name)
	s <- prometheus.MustNewConstMetric(waited, prometheus.CounterValue, d.Waited.Seconds(), d.Name)
	s.gauge(prefetchBytes, float64(d.PrefetchBytes), d.Name)
	s.gauge(prefetchLimit, float64(d.PrefetchLimit), d.Name)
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
