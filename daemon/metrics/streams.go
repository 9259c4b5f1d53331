package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/tensor"
)

var (
	state = describe("stream_state",
		"1 for the state that the stream is in, and 0 for the others.", "stream", "state")
	received = describe("stream_frames_received_total",
		"The source's frames. Each output publishes or drops every one.", "stream")
	decoded = describe("stream_frames_decoded_total",
		"The frames that were decoded. The rest of those received needed no decoding.", "stream")
	reconnects = describe("stream_reconnects_total",
		"The attempts at the source or the device that failed and were repeated. One outage has many.", "stream")
	lastFrame = describe("stream_last_frame_timestamp_seconds", "When a frame was last published.", "stream")
	breached  = describe("stream_expectation_breached",
		"Whether a key of the stream's expect is in breach.", "stream", "expect")
	breaches = describe("stream_expectation_breaches_total",
		"How often a breach of a key of the stream's expect began.", "stream", "expect")

	published = describe("stream_frames_published_total",
		"The frames whose tensor or detections were published.", "stream", "output")
	dropped = describe("stream_frames_dropped_total",
		"The frames that an output did not publish. The reasons fps, keyframes_only, motion and clip are no losses.",
		"stream", "output", "reason")
	badReplies = describe("stream_bad_replies_total",
		"The answers of detectors that could not be used.", "stream", "output")
	boxesLeftOut = describe("stream_boxes_left_out_total",
		"The boxes that a limit kept from being tracked or cropped.", "stream", "output", "reason")
	age = describe("stream_frame_age_seconds",
		"The time from a frame's arrival to its publication.", "stream", "output")
	linkTime = describe("stream_link_seconds",
		"The time that frames spend in each link of the chain.", "stream", "output", "link")
	queueDepth = describe("stream_queue_depth",
		"The packets that wait for the decoder, and the frames that are waiting or under way.", "stream", "output", "queue")

	crossings = describe("zone_crossings_total",
		"The tracks that have crossed a line, by the side that they arrived at.", "stream", "output", "zone", "direction")
	entries   = describe("zone_entries_total", "The tracks that have entered an area.", "stream", "output", "zone")
	occupancy = describe("zone_occupancy",
		"The tracks in an area. It is 0 while no frames reach the area.", "stream", "output", "zone")
)

func (s scrape) stream(stream *status.Stream) {
	name := stream.Name
	for _, each := range status.States {
		s.flag(state, stream.State == each, name, each)
	}
	s.counter(received, stream.Received, name)
	s.counter(decoded, int64(stream.Decoding.Count), name)
	s.counter(reconnects, stream.Reconnects, name)
	if stream.LastFrame != 0 {
		s.gauge(lastFrame, seconds(stream.LastFrame), name)
	}
	for _, expectation := range stream.Expectations {
		s.flag(breached, expectation.Breach != "", name, expectation.Key)
		s.counter(breaches, expectation.Breaches, name, expectation.Key)
	}
	s.link(stream.Decoding, name, "", "decode")
	s.gauge(queueDepth, float64(stream.Backlog), name, "", "decoder")
	for i := range stream.Outputs {
		s.output(name, &stream.Outputs[i])
		s.zones(name, &stream.Outputs[i])
	}
}

func (s scrape) output(stream string, output *status.Output) {
	s.counter(published, int64(output.Published), stream, output.Name)
	for reason, frames := range output.Dropped {
		s.counter(dropped, frames, stream, output.Name, reason)
	}
	s.counter(badReplies, output.BadReplies, stream, output.Name)
	for reason, boxes := range output.BoxesLeftOut {
		s.counter(boxesLeftOut, int64(boxes), stream, output.Name, reason)
	}
	for link, timing := range output.Links {
		s.link(timing, stream, output.Name, link)
	}
	s.gauge(queueDepth, float64(output.Waiting), stream, output.Name, "waiting")
	s.gauge(queueDepth, float64(output.UnderWay), stream, output.Name, "under_way")
	buckets := map[float64]uint64{}
	for i, bound := range status.AgeBounds {
		buckets[bound.Seconds()] = output.Ages.Within[i]
	}
	ages := output.Ages
	s <- prometheus.MustNewConstHistogram(age, ages.Count, ages.Total.Seconds(), buckets, stream, output.Name)
}

func (s scrape) zones(stream string, output *status.Output) {
	for _, line := range output.Lines {
		s.counter(crossings, line.Right, stream, output.Name, line.Name, tensor.Right)
		s.counter(crossings, line.Left, stream, output.Name, line.Name, tensor.Left)
	}
	for _, area := range output.Areas {
		s.counter(entries, area.Entries, stream, output.Name, area.Name)
		s.gauge(occupancy, float64(area.Occupancy), stream, output.Name, area.Name)
	}
}

func (s scrape) link(timing status.Timing, labels ...string) {
	s <- prometheus.MustNewConstSummary(linkTime, timing.Count, timing.Total.Seconds(), nil, labels...)
}
