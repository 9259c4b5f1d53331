package tensor

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
)

// This file writes what encoding/json would, for the metadata that most frames have. The library's reflection finds
// the caches cold after each frame, and then takes a twentieth of the time of decoding a small one.

// appendJSON leaves the rarer fields to the library.
func (m *Metadata) appendJSON(text []byte) ([]byte, error) {
	if !m.isUsual() {
		described, err := json.Marshal(*m)
		return append(text, described...), err
	}
	text = appendInt(append(text, `{"version":`...), m.Version)
	text = strconv.AppendUint(append(text, `,"seq":`...), m.Seq, 10)
	if m.Run != "" {
		text = appendString(append(text, `,"run":`...), m.Run)
	}
	text = appendString(append(text, `,"layout":`...), m.Layout)
	text = appendString(append(text, `,"color":`...), m.Color)
	text = appendList(append(text, `,"samples":`...), m.Samples, appendSample)
	if len(m.Names) > 0 {
		text = appendList(append(text, `,"names":`...), m.Names, appendString)
	}
	return append(text, '}'), nil
}

func (m *Metadata) isUsual() bool {
	others := len(m.Text) + len(m.Crops) + len(m.Zones) + len(m.Outlines) + len(m.Outputs)
	return others == 0 && m.ClassCount == nil && m.Samples != nil && !slices.ContainsFunc(m.Samples, isRare)
}

func isRare(s Sample) bool {
	others := len(s.Drawn) + len(s.Visible) + len(s.Path) + len(s.Class) + len(s.Labels) + len(s.Columns) +
		len(s.Indices) + len(s.Skipped)
	hasNumbers := s.Label != nil || s.Row != nil || s.View != nil
	return others > 0 || hasNumbers || s.Damaged || s.Padding || slices.ContainsFunc(s.ToSource[:], isExtreme)
}

// isExtreme reports whether the library gives a number an exponent, or refuses it.
func isExtreme(x float64) bool {
	return math.IsNaN(x) || x != 0 && (math.Abs(x) < 1e-6 || math.Abs(x) >= 1e21)
}

func appendSample(text []byte, s Sample) []byte {
	text = appendString(append(text, `{"stream":`...), s.Stream)
	text = appendInt(append(text, `,"index":`...), s.Index)
	text = appendInt(append(text, `,"pts_ns":`...), s.PTS)
	if s.Arrival != 0 {
		text = appendInt(append(text, `,"arrival_ns":`...), s.Arrival)
	}
	if s.Camera != 0 {
		text = appendInt(append(text, `,"camera_ns":`...), s.Camera)
	}
	text = appendInt(append(text, `,"width":`...), s.Width)
	text = appendInt(append(text, `,"height":`...), s.Height)
	text = appendList(append(text, `,"to_source":`...), s.ToSource[:], appendFloat)
	if s.Region != "" {
		text = appendString(append(text, `,"region":`...), s.Region)
	}
	return append(text, '}')
}

func appendInt[T int | int64](text []byte, n T) []byte { return strconv.AppendInt(text, int64(n), 10) }

func appendFloat(text []byte, x float64) []byte { return strconv.AppendFloat(text, x, 'f', -1, 64) }

func appendList[T any](text []byte, list []T, appendOne func([]byte, T) []byte) []byte {
	text = append(text, '[')
	for i, element := range list {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendOne(text, element)
	}
	return append(text, ']')
}

// appendString escapes quotation marks, and leaves a string that needs more to the library.
func appendString[T string | []byte](text []byte, s T) []byte {
	start := len(text)
	text = append(text, '"')
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"':
			text = append(text, '\\', c)
		case c < ' ' || c > '~' || c == '\\' || c == '<' || c == '>' || c == '&':
			escaped, _ := json.Marshal(string(s)) // any string encodes
			return append(text[:start], escaped...)
		default:
			text = append(text, c)
		}
	}
	return append(text, '"')
}
