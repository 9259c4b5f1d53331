package config

import (
	"iter"
	"strconv"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/stages"
)

const maxStreams = 4096

type streamKeys struct {
	Source strict.Node `key:"source,bare" doc:"A path, a URL, or lavfi: and an FFmpeg filter graph."`
	outputKeys
	Outputs  strict.Node     `key:"outputs" doc:"Instead of pipeline: several named results from one decode."`
	Expect   settings.Expect `key:"expect" doc:"What it does when it is sound. A breach shows as an event, a metric and on the page."`
	Requires []string        `key:"requires" doc:"In a cluster, the labels that a node must have to take it."`
	ingest.Settings
}

var defaultStream = streamKeys{
	outputKeys: defaultOutput,
	Settings:   ingest.DefaultSettings,
}

// decode lets a pipeline take the place of the outputs that were the default.
func (k *streamKeys) decode(node strict.Node, device Device) (wellFormed bool) {
	defaults := *k
	wellFormed = node.Decode(k)
	switch ownPipeline, ownOutputs := k.Pipeline != defaults.Pipeline, k.Outputs != defaults.Outputs; {
	case ownPipeline && ownOutputs && !k.Outputs.IsNull():
		k.Pipeline.Errorf("give either pipeline or outputs; move this pipeline into an output of its own")
	case ownPipeline:
		k.Outputs = strict.Node{}
	}
	k.readMotion(&defaults.outputKeys)
	device.checkTransport(node)
	if k.Outputs != defaults.Outputs && k.Outputs.Exists() && k.Outputs.IsMap() {
		for _, output := range k.Outputs.Entries() {
			device.checkTransport(output)
		}
	}
	checkSource(&k.Settings, node)
	k.Requires = readLabels(k.Requires, node.At("requires"))
	if k.Decoder == ingest.DecoderNVDEC && defaults.Decoder != ingest.DecoderNVDEC && device.Kind == CPU {
		node.At("decoder").Errorf("nvdec leaves frames on a GPU, and device is cpu; change one of them to auto")
	}
	return wellFormed
}

func (c *Config) readStreams(file fileKeys, included []strict.Node, pipelines *pipelines) {
	defaults := defaultStream
	if file.Defaults.Exists() {
		defaults.decode(file.Defaults, c.Device)
		readOutputs(&defaults, pipelines)
	}
	own := map[string]settings.OutputKeys{} // with which each stream feeds batches
	var places []strict.Node
	for name, node := range eachStream(append([]strict.Node{file.Streams}, included...)) {
		if len(c.Streams) == maxStreams {
			name.Errorf("a config has at most %d streams", maxStreams)
			break
		}
		name.CheckName()
		keys := defaults
		wellFormed := keys.decode(node, c.Device)
		stream := settings.Stream{Settings: keys.Settings, Name: name.Name(), Expect: keys.Expect, Requires: keys.Requires}
		stream.Outputs = readOutputs(&keys, pipelines)
		stream.HasPipeline = keys.Pipeline.Exists() || keys.Outputs.Exists()
		own[stream.Name] = keys.OutputKeys
		if keys.Source.Exists() {
			readSource(&stream, keys.Source)
		} else if wellFormed {
			name.Errorf("this stream has no source; add `source:` with a path or a URL")
		}
		c.Streams = append(c.Streams, stream)
		places = append(places, name)
	}
	c.readBatches(file.Batches, defaults.Transport, pipelines, own)
	c.squarePixels()
	checkClips(c.Streams, places)
	checkRandomSizes(c.Streams, places)
	for i, name := range places {
		checkExpect(&c.Streams[i], name)
	}
}

// eachStream yields the names and values of the streams keys of several files, and reports a name that is in two.
func eachStream(lists []strict.Node) iter.Seq2[strict.Node, strict.Node] {
	return func(yield func(name, node strict.Node) bool) {
		taken := map[string]strict.Node{}
		for _, list := range lists {
			for name, node := range list.Entries() {
				if first, repeated := taken[name.Name()]; repeated {
					name.Errorf("the stream at %s has this name too; rename or remove one", strict.Own(first.Place()))
					continue
				}
				taken[name.Name()] = name
				if !yield(name, node) {
					return
				}
			}
		}
	}
}

func readSource(s *settings.Stream, node strict.Node) {
	var ok bool
	s.Source, ok = node.Text("source")
	if !ok {
		return
	}
	var err error
	if s.Location, err = location.Parse(s.Source); err != nil {
		node.Errorf("%v", err)
	} else if s.Location.Kind == location.File {
		s.Source = node.Resolve(s.Location.Path)
		s.Location.Path = s.Source
	}
}

// pipelines parses each list of stages once, however many streams share it.
type pipelines struct {
	named  map[string]*stages.Pipeline
	parsed map[strict.Node]*stages.Pipeline
}

func readPipelines(node strict.Node) *pipelines {
	p := &pipelines{named: map[string]*stages.Pipeline{}, parsed: map[strict.Node]*stages.Pipeline{}}
	for name, list := range node.Entries() {
		name.CheckName()
		p.named[name.Name()] = stages.ParsePart(list, p.named)
	}
	return p
}

func (p *pipelines) get(node strict.Node) *stages.Pipeline {
	if _, done := p.parsed[node]; !done {
		p.parsed[node] = stages.Parse(node, p.named)
	}
	return p.parsed[node]
}

// SingleStream returns the stream named default, for a source and a preset given on the command line.
func SingleStream(source, preset string) (settings.Stream, error) {
	where, err := location.Parse(source)
	if err != nil {
		return settings.Stream{}, err
	}
	node, err := strict.Parse("--preset", []byte(strconv.Quote(preset)))
	if err != nil {
		return settings.Stream{}, err
	}
	outputs := []settings.Output{{OutputKeys: defaultOutput.OutputKeys, Pipeline: stages.Parse(node, nil)}}
	stream := settings.Stream{Settings: defaultStream.Settings, Name: "default", Source: source, Location: where}
	stream.Outputs = outputs
	return stream, node.Err()
}
