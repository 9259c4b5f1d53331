package main

import (
	"encoding/json"
	"math"
	"time"
)

// peers is a script of peers/ that answers each line of JSON with another.
type peers struct {
	requests *json.Encoder
	answers  *json.Decoder
}

func startPeers(sc *scope, python process) peers {
	in, err := python.StdinPipe()
	sc.must(err)
	out, err := python.StdoutPipe()
	sc.must(err)
	python.start(sc)
	return peers{json.NewEncoder(in), json.NewDecoder(out)}
}

// ask returns each peer's answer, by its name.
func ask[T any](sc *scope, p peers, request map[string]any) (answer map[string]T) {
	sc.must(p.requests.Encode(request))
	sc.must(p.answers.Decode(&answer))
	return answer
}

// fastest returns the least of the peers' medians.
func fastest(times map[string][]time.Duration) float64 {
	least := math.Inf(1)
	for _, list := range times {
		least = min(least, median(list))
	}
	return least
}
