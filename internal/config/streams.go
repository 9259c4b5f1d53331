package config

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/stages"
)

const maxStreams = 4096

// Stream is one source and what to make of it.
type Stream struct {
	Settings
	Name     string
	Source   string // may hold secrets; show Location instead
	Location location.Location
	Pipeline *stages.Pipeline
}

// Settings are the keys of a stream that need no more than their own check.
type Settings struct {
	Username      string        `key:"username"`
	Password      string        `key:"password"`
	FPS           *float64      `key:"fps" range:"0.00001 10000"`
	Seed          int           `key:"seed" range:"0 9007199254740991"`
	Pace          bool          `key:"pace"`
	Loop          bool          `key:"loop"`
	Fuse          bool          `key:"fuse"`
	RTSPTransport string        `key:"rtsp_transport" enum:"auto tcp udp"`
	TLSVerify     bool          `key:"tls_verify"`
	StallTimeout  time.Duration `key:"stall_timeout"`
	Transport     string        `key:"transport" enum:"inline"`
	Decoder       string        `key:"decoder" enum:"auto cpu"`
}

var defaultSettings = Settings{
	Pace: true, Fuse: true, RTSPTransport: "auto", TLSVerify: true, StallTimeout: 10 * time.Second, Transport: "inline", Decoder: "auto",
}

type streamKeys struct {
	Source   strict.Node `key:"source,bare"`
	Pipeline strict.Node `key:"pipeline"`
	Settings
}

// A name becomes a token of a subject and a folder of an export.
var validName = regexp.MustCompile(`^[\w-]{1,128}$`)

func checkName(name strict.Node) {
	if !validName.MatchString(name.Name()) {
		name.Errorf("the name %.140q must be at most 128 letters (a to z), digits, - and _", name.Name())
	}
}

func readStreams(file fileKeys, folder string) (streams []Stream) {
	pipelines := readPipelines(file.Pipelines)
	defaults := streamKeys{Settings: defaultSettings}
	if file.Defaults.Exists() {
		file.Defaults.Decode(&defaults)
		pipelines.get(defaults.Pipeline)
	}
	for name, node := range file.Streams.Entries() {
		if len(streams) == maxStreams {
			name.Errorf("a config has at most %d streams", maxStreams)
			break
		}
		checkName(name)
		keys := defaults
		wellFormed := node.Decode(&keys)
		stream := Stream{Settings: keys.Settings, Name: name.Name(), Pipeline: pipelines.get(keys.Pipeline)}
		if keys.Source.Exists() {
			stream.readSource(keys.Source, folder)
		} else if wellFormed {
			name.Errorf("the stream %q has no source; add `source:` with a path or a URL", name.Name())
		}
		streams = append(streams, stream)
	}
	return streams
}

func (s *Stream) readSource(node strict.Node, folder string) {
	var ok bool
	if s.Source, ok = node.Text("source"); !ok {
		return
	}
	var err error
	if s.Location, err = location.Parse(s.Source); err != nil {
		node.Errorf("%v", err)
	} else if s.Location.Kind == location.File {
		s.Source = resolve(folder, s.Location.Path)
		s.Location.Path = s.Source
	}
}

// pipelines parses each list of stages once, however many streams share it.
type pipelines struct {
	named  map[string]strict.Node
	names  []string
	parsed map[strict.Node]*stages.Pipeline
}

func readPipelines(node strict.Node) *pipelines {
	p := &pipelines{named: map[string]strict.Node{}, parsed: map[strict.Node]*stages.Pipeline{}}
	for name, list := range node.Entries() {
		checkName(name)
		p.named[name.Name()], p.parsed[list] = list, stages.Parse(list)
	}
	p.names = slices.Sorted(maps.Keys(p.named))
	return p
}

func (p *pipelines) get(node strict.Node) *stages.Pipeline {
	var suggestions []string
	if node.Exists() && node.IsScalar() {
		name, ok := node.Text("pipeline")
		if !ok {
			return nil
		}
		if list, named := p.named[name]; named {
			return p.parsed[list]
		}
		suggestions = p.names
	}
	if _, done := p.parsed[node]; !done {
		p.parsed[node] = stages.Parse(node, suggestions...)
	}
	return p.parsed[node]
}

// SingleStream returns the stream named default, for a source and a preset given on the command line.
func SingleStream(source, preset string) (Stream, error) {
	where, err := location.Parse(source)
	if err != nil {
		return Stream{}, err
	}
	node, err := strict.Parse("--preset", []byte(strconv.Quote(preset)))
	if err != nil {
		return Stream{}, err
	}
	pipeline := stages.Parse(node)
	return Stream{Settings: defaultSettings, Name: "default", Source: source, Location: where, Pipeline: pipeline}, node.Err()
}
