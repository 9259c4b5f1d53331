package roster

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/streamd-io/streamd/daemon/cluster"
	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/sink"
)

// headBytes is how much of a file tells it from another of the same size.
const headBytes = 64 << 10

// mayBeFile reports whether a stream's source could be played again, and so be carried on by another node.
func mayBeFile(s *settings.Stream) bool {
	kind := s.Location.Kind
	switch {
	case s.Live != nil && *s.Live:
		return false
	case kind == location.File:
		file, err := os.Stat(s.Location.Path)
		return err != nil || file.Mode().IsRegular() // a pipe has other frames each time
	default:
		return kind == location.Generated || kind == location.Web
	}
}

// isOfSameFile gives a file that is missing now the benefit of the doubt, since users remove those that have ended.
func isOfSameFile(a, b cluster.Mark) bool {
	return a.Settings == b.Settings && (a.Content == b.Content || a.Content == "" || b.Content == "")
}

// settingsDigest is stored: a change to what it gives has clusters play their files again. It leaves out logins and
// a file's folder, in which nodes may differ.
func settingsDigest(s *settings.Stream) string {
	keys := s.Settings
	keys.Username, keys.Password, keys.PasswordFile, keys.FFmpegOptions = "", "", "", nil
	keys.Rotate = !keys.Rotate // so that its default counts as not set
	if keys.RTSPClient == ingest.ClientAuto {
		keys.RTSPClient = ingest.ClientOwn // which is what stored digests have for the default
	}
	outputs := map[string]any{}
	for _, o := range s.Outputs {
		if o.Transport == sink.Auto {
			o.Transport = sink.Inline // likewise
		}
		outputs[o.Label()] = []any{o.OutputKeys, o.Pipeline.String(), o.Pipeline.Later}
	}
	source := s.Location.Path
	if url := s.Location.URL; url != nil {
		source = url.Host + url.RequestURI()
	} else if s.Location.Kind == location.File {
		source = filepath.Base(source)
	}
	// These may hold secrets, and so few digits cannot confirm a guess at one.
	const secretDigits = 5
	return digest(keys, outputs)[:16] + digest(source, s.FFmpegOptions)[:secretDigits]
}

// digest leaves out what is not set, so that a later version with more keys gives the same.
func digest(values ...any) string {
	var tree any
	text, _ := json.Marshal(values) // they are finite numbers and text
	_ = json.Unmarshal(text, &tree)
	text, _ = json.Marshal(pruned(tree))
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

func pruned(tree any) any {
	switch node := tree.(type) {
	case []any:
		for i := range node {
			node[i] = pruned(node[i])
		}
	case map[string]any:
		for key := range node {
			switch node[key] = pruned(node[key]); node[key] {
			case nil, false, "", 0.0:
				delete(node, key)
			}
		}
	}
	return tree
}

// contentDigest is of a local file, or of the first of some pictures. It is empty if there is none to read.
func contentDigest(where location.Location) string {
	if where.Kind != location.File {
		return ""
	}
	path := where.Path
	if where.IsSequence() {
		pictures, err := where.Pictures()
		if err != nil || len(pictures) == 0 {
			return ""
		}
		path = pictures[0]
	}
	about, err := os.Stat(path)
	if err != nil || !about.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, headBytes))
	if err != nil {
		return ""
	}
	return digest(about.Size(), head)[:16]
}
