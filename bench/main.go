// Command bench times streamd beside the fastest ways to do the same with FFmpeg, OpenCV, PyAV, torchcodec and DALI.
//
// It runs in the root of the checkout, with the peers' Python on the path. `make bench`, `make bench-stages` and
// `make bench-replay` see to both.
package main

import (
	"flag"
	"fmt"
	"os"
)

var (
	partPattern   = flag.String("part", "", "the parts to run, such as Files, Files/avx2/1920x1080 or 'Loop|Latency'")
	rounds        = flag.Int("rounds", 3, "how many rounds each part runs; its time grows with them")
	daemonPath    = flag.String("daemon", "bin/streamd", "the daemon to measure")
	resultsFolder = flag.String("folder", "build/bench", "where the clips and the results are kept")
)

// parts are in the order of the report. Those after Answers only print their results.
var parts = []struct {
	name string
	run  func(*scope)
}{
	{"Pass", atEachLevel(timePass)},
	{"Files", atEachLevel(timeFiles)},
	{"Cameras", atEachLevel(timeCameras)},
	{"Streams", atEachLevel(timeStreams)},
	{"Sizing", checkSizing},
	{"Cores", timeCores},
	{"Less", timeDecodingLess},
	{"Idle", atEachLevel(timeIdle)},
	{"Filters", timeFilters},
	{"Loop", atEachLevel(timeLoop)},
	{"Workers", timeWorkers},
	{"Latency", timeLatency},
	{"Delivery", timeDelivery},
	{"Answers", timeAnswers},
	{"Stages", atEachLevel(timeStages)},
	{"NMS", timeNMS},
	{"NMSOfAReply", timeNMSOfAReply},
	{"Tracking", timeTracking},
	{"Replay", timeReplay},
	{"Training", timeTraining},
}

func main() {
	flag.Parse()
	selected, err := parsePattern(*partPattern)
	switch {
	case err != nil:
		exitWithUsage("-part: %v", err)
	case *partPattern == "" || flag.NArg() > 0:
		exitWithUsage("name the parts to run with -part")
	case *rounds < 1:
		exitWithUsage("-rounds must be at least 1")
	}
	root := newRoot(selected)
	ran := false
	for _, part := range parts {
		if root.run(part.name, part.run) {
			ran = true
		}
	}
	if !ran {
		exitWithUsage("no part matches %q", *partPattern)
	}
	if root.failed.Load() {
		os.Exit(1)
	}
}

func exitWithUsage(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "bench: "+format+"\n", args...)
	flag.Usage()
	os.Exit(2)
}
