// Package metrics shows a daemon's state to Prometheus. It is not for other programs.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/sink/store"
)

// Reading is one daemon's state at a scrape.
type Reading struct {
	Version, Device string
	NATSConnected   bool
	KeptBytes       int
	// The device's memory has a total of 0 on a CPU.
	DeviceUsed, DeviceTotal int64

	ReloadFailed, NeedsRestart bool
	Loaded                     time.Time

	Store    *store.Status
	Cluster  *Cluster
	Streams  []status.Stream // that it runs
	Models   []status.Model
	Datasets []status.Dataset
}

// Cluster is what a node knows of its cluster.
type Cluster struct {
	Name                       string
	Nodes, Configs, Unassigned int
	StoreReachable             bool
}

// Handler serves what read returns, with the Go runtime's and the process's own metrics.
func Handler(read func() Reading) http.Handler {
	registry := prometheus.NewRegistry()
	process := collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})
	registry.MustRegister(collector(read), collectors.NewGoCollector(), process)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("streamd_"+name, help, labels, nil)
}

var (
	buildInfo       = describe("build_info", "Always 1.", "version", "device")
	reloadSucceeded = describe("config_last_reload_successful", "Whether the config file was good when it was last read.")
	reloadTime      = describe("config_last_reload_success_timestamp_seconds", "When a good config was last read.")
	restartRequired = describe("config_restart_required", "Whether the file has settings that apply only after a restart.")
	natsConnected   = describe("nats_connected", "Whether the NATS server answers.")
	keptBytes       = describe("nats_kept_bytes", "The memory of bodies that wait to be fetched.")
	deviceUsed      = describe("device_memory_used_bytes", "The GPU's memory that is in use, by any process.")
	deviceTotal     = describe("device_memory_size_bytes", "The GPU's memory.")

	storeWritable = describe("store_writable", "Whether the store takes results. Files wait while it does not.")
	storeWritten  = describe("store_written_total", "Results and events that the store has acknowledged.")
	storeDropped  = describe("store_dropped_total", "Results and events that were left out of the store.")
	storeWaiting  = describe("store_waiting_messages", "Results and events that wait for the store.")

	clusterNodes      = describe("cluster_nodes", "The nodes of the cluster.", "cluster")
	clusterConfigs    = describe("cluster_configs", "How many different configs the nodes hold.", "cluster")
	clusterUnassigned = describe("cluster_unassigned_streams",
		"The streams of this node's config that no node has.", "cluster")
	clusterStore = describe("cluster_store_reachable",
		"Whether JetStream answers. No stream can move while it does not.", "cluster")
)

type collector func() Reading

// Describe is silent, which spares a reading at registration.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (read collector) Collect(metrics chan<- prometheus.Metric) {
	r, out := read(), scrape(metrics)
	out.gauge(buildInfo, 1, r.Version, r.Device)
	out.flag(reloadSucceeded, !r.ReloadFailed)
	out.gauge(reloadTime, seconds(r.Loaded.UnixNano()))
	out.flag(restartRequired, r.NeedsRestart)
	out.flag(natsConnected, r.NATSConnected)
	out.gauge(keptBytes, float64(r.KeptBytes))
	if r.DeviceTotal > 0 {
		out.gauge(deviceUsed, float64(r.DeviceUsed))
		out.gauge(deviceTotal, float64(r.DeviceTotal))
	}
	if s := r.Store; s != nil {
		out.flag(storeWritable, s.Problem == nil)
		out.counter(storeWritten, s.Written)
		out.counter(storeDropped, s.Dropped)
		out.gauge(storeWaiting, float64(s.Waiting))
	}
	if c := r.Cluster; c != nil {
		out.gauge(clusterNodes, float64(c.Nodes), c.Name)
		out.gauge(clusterConfigs, float64(c.Configs), c.Name)
		out.gauge(clusterUnassigned, float64(c.Unassigned), c.Name)
		out.flag(clusterStore, c.StoreReachable, c.Name)
	}
	for i := range r.Streams {
		out.stream(&r.Streams[i])
	}
	for i := range r.Models {
		out.model(&r.Models[i])
	}
	for i := range r.Datasets {
		out.dataset(&r.Datasets[i])
	}
}

type scrape chan<- prometheus.Metric

func (s scrape) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (s scrape) counter(desc *prometheus.Desc, count int64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(count), labels...)
}

func (s scrape) flag(desc *prometheus.Desc, holds bool, labels ...string) {
	if holds {
		s.gauge(desc, 1, labels...)
	} else {
		s.gauge(desc, 0, labels...)
	}
}

func seconds(nanoseconds int64) float64 { return time.Duration(nanoseconds).Seconds() }
