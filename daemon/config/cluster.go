package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/pipeline/settings"
)

const maxLabels = 64

// Cluster says with which daemons the streams are shared. With no Name there are none.
type Cluster struct {
	Name     string   `key:"name,required,bare" doc:"Daemons with the same name share the streams."`
	Node     string   `key:"node" doc:"What this daemon is called. Without it, its host's name and its process number."`
	Labels   []string `key:"labels" doc:"What this node can reach, for the requires of streams. One text may hold several, with commas between them."`
	Replicas int      `key:"replicas" range:"1 5" doc:"On how many NATS servers a new cluster's leases are kept. Without it, 3 if NATS is a cluster."`
}

var (
	clusterName = regexp.MustCompile(`^[\w-]{1,128}$`)
	nodeName    = regexp.MustCompile(`^[\w.:-]{0,253}$`)
	label       = regexp.MustCompile(`^[\w.:=/-]{1,128}$`)
)

func (c *Cluster) read(node strict.Node, nats NATS) {
	if !node.Decode(c) {
		return
	}
	c.Labels = readLabels(c.Labels, node.At("labels"))
	if !clusterName.MatchString(c.Name) {
		node.At("name").Errorf("a cluster's name must be 1 to 128 letters (a to z), digits, - and _")
	}
	if !nodeName.MatchString(c.Node) {
		node.At("node").Errorf("a node's name must be at most 253 letters (a to z), digits and -_.:")
	}
	if nats.URL == "" {
		node.Errorf("a cluster needs nats.url, a server with JetStream that all its daemons use; " +
			"the embedded one serves a single daemon")
	}
}

// readLabels splits at commas and spaces, so that one environment variable can hold any number.
func readLabels(written []string, at strict.Node) []string {
	labels := strings.Fields(strings.ReplaceAll(strings.Join(written, " "), ",", " "))
	if len(labels) > maxLabels || slices.ContainsFunc(labels, func(each string) bool { return !label.MatchString(each) }) {
		at.Errorf("there may be %d labels, each of at most 128 letters (a to z), digits and -_.:=/", maxLabels)
		return nil
	}
	slices.Sort(labels)
	return slices.Compact(labels)
}

// reaches reports whether this node has every label that a stream requires.
func (c *Cluster) reaches(stream *settings.Stream) bool {
	return !slices.ContainsFunc(stream.Requires, func(label string) bool { return !slices.Contains(c.Labels, label) })
}

// Units returns the streams that this node can run, with those together that batches join.
// A node that cannot reach one of them can run none.
func (c *Config) Units() (units [][]string) {
	streams, seen, opened := map[string]*settings.Stream{}, map[string]bool{}, map[*settings.Batch]bool{}
	for i := range c.Streams {
		streams[c.Streams[i].Name] = &c.Streams[i]
	}
	for _, first := range c.Streams {
		var unit []string
		reached := true
		for pending := []string{first.Name}; len(pending) > 0; pending = pending[1:] {
			if stream := streams[pending[0]]; !seen[stream.Name] {
				seen[stream.Name] = true
				unit = append(unit, stream.Name)
				reached = reached && c.Cluster.reaches(stream)
				for _, output := range stream.Outputs {
					if output.Batch != nil && !opened[output.Batch] {
						opened[output.Batch] = true
						pending = append(pending, output.Batch.Streams...)
					}
				}
			}
		}
		if reached && unit != nil {
			units = append(units, unit)
		}
	}
	return units
}
