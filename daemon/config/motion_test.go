package config

import (
	"fmt"
	"testing"
)

func TestMotionKeysAddToThoseThatAreInherited(t *testing.T) {
	cfg := parsed(t, "c.yaml", `
defaults: {source: a.mp4, motion: {threshold: 20}}
streams:
  a: {motion: {heartbeat: 1m}, outputs: {same: , on: {motion: true}, own: {motion: {area: 0.5}}, off: {motion: false}}}
  b: {motion: null, outputs: {same: , on: {motion: "yes"}}}
  c:
batches: {d: {streams: [c]}}`)
	got := ""
	for _, stream := range cfg.Streams {
		for _, output := range stream.Outputs {
			got += fmt.Sprintln(stream.Name, output.Label(), output.Motion)
		}
	}
	const want = `a same &{20 0.0005 1m0s <nil> <nil> [] true}
a on &{20 0.0005 1m0s <nil> <nil> [] true}
a own &{20 0.5 1m0s <nil> <nil> [] true}
a off <nil>
b same <nil>
b on &{12 0.0005 10s <nil> <nil> [] true}
c batches.d &{20 0.0005 10s <nil> <nil> [] true}
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
