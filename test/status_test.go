package test

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

func hasCause(code string) func(status.Stream) bool {
	return func(s status.Stream) bool { return s.Diagnosis != nil && s.Diagnosis.Code == code }
}

func TestASilentCameraIsSickLongBeforeItIsGivenUp(t *testing.T) {
	t.Parallel()
	mute, fading, booting, frame := startCamera(t), startCamera(t), freeAddress(t), 0
	p := startDaemon(t, freePorts+"defaults: {start_timeout: 5m, rtsp_client: streamd, rtsp_transport: tcp}\n"+
		"streams: {mute: %q, fading: %q, booting: 'rtsp://%s/'}", mute.URL, fading.URL, booting)
	p.awaitStream("booting", hasCause("unreachable"))
	listener, err := net.Listen("tcp", booting) // takes connections and says nothing
	must(t, err)
	defer listener.Close()
	if s := p.awaitStream("mute", func(status.Stream) bool { return true }); s.Health == status.Sound {
		t.Errorf("before any frame: got %+v", s)
	}
	fading.Viewer()
	stop := keepFilming(t, fading, &frame)
	p.awaitStream("fading", isPublishing)
	stop()
	s := p.awaitStream("fading", func(s status.Stream) bool { return s.Health == status.Sick })
	if !strings.HasPrefix(s.Problem, "no video for") || !s.Outputs[0].Stale || s.FPS != 0 {
		t.Errorf("got %+v", s)
	}
	if s := p.awaitStream("mute", hasCause("silent")); s.State != status.Starting || s.Reconnects != 0 {
		t.Errorf("got %+v", s)
	}
	p.awaitStream("booting", hasCause("silent"))
	p.await(`msg="what to do" stream=mute .*next_step="Check that the camera`)
	p.terminate()
}

func TestACameraWithALowFPSIsSoundAsSoonAsItIsBack(t *testing.T) {
	t.Parallel()
	camera, frame := startCamera(t), 0
	p := startDaemon(t, freePorts+"streams: {s: {source: %q, fps: 0.003}}", camera.URL)
	disconnect := camera.Viewer()
	stop := keepFilming(t, camera, &frame)
	p.awaitStream("s", isPublishing)
	stop()
	disconnect()
	camera.Viewer()
	keepFilming(t, camera, &frame)
	s := p.awaitStream("s", func(s status.Stream) bool { return s.Reconnects > 0 && s.Health == status.Sound })
	if s.FPS != 0.003 || s.Outputs[0].Stale || s.Outputs[0].Published != 1 {
		t.Errorf("got %+v", s)
	}
	p.terminate()
}

func TestEachOutputHasItsOwnRateAndItsModelsMessage(t *testing.T) {
	t.Parallel()
	url := stockServer(t)
	serve(t, url, "finds", numberOf)
	serve(t, url, "raises", func(*client.Message) (outputs, error) {
		return nil, errors.New("out of memory\nat https://me:hunter22@models.example/x")
	})
	p := startDaemon(t, `nats: {url: %q}
http: '127.0.0.1:0'
streams:
  s:
    source: %q
    live: true
    fps: 2
    outputs:
      a: {}
      b: {}
      frame: [detect: raises]
      crop: [detect: finds, nms: boxes, each_box: {as: kind, pipeline: [resize: {width: 4, height: 4}, detect: raises]}]
      form: [detect: finds, nms: yolov8]
      absent: [detect: nobody]`, url, smallPicture)
	const raised = "detect: the detector reports an error: out of memory at https://***@models.example/***"
	want := map[string][2]string{
		"frame": {"model_error", raised}, "crop": {"model_error", "kind." + raised},
		"form": {"bad_reply", "cannot be used: "}, "absent": {"no_detector", "no detector answers on nobody"},
	}
	p.awaitStream("s", func(s status.Stream) bool {
		asWanted := 0
		for _, o := range s.Outputs {
			cause, isSick := want[o.Name]
			if isSick && strings.Contains(o.Problem, cause[1]) && o.Diagnosis.Code == cause[0] && o.FPS == 0 ||
				!isSick && math.Abs(o.FPS-2) < 0.2 && o.LastFrame > 0 && !o.Stale && o.Problem == "" {
				asWanted++
			}
		}
		return asWanted == len(s.Outputs) && math.Abs(s.FPS-2) < 0.2
	})

	before := p.awaitStream("s", isPublishing).Since
	answer, err := http.Get(p.httpURL() + "/api/v1/streams/s/snapshot.jpg?output=a")
	must(t, err)
	must(t, answer.Body.Close())
	shown, _ := strconv.ParseInt(answer.Header.Get("Streamd-Time-Ns"), 10, 64)
	if shown < before || shown > p.report().Time {
		t.Errorf("the snapshot has the headers %v", answer.Header)
	}
	p.terminate()
	if p.printed("hunter22") {
		t.Errorf("the log has the secret:\n%s", p.text())
	}
}

func TestAStoppedStreamSaysWhatIsTrueNowAndHowToStartIt(t *testing.T) {
	t.Parallel()
	late := filepath.Join(t.TempDir(), "late.mp4")
	p := startDaemon(t, freePorts+"streams: {late: {source: %q, pace: false}, other: %q}", late, smallPicture)
	first := p.awaitStream("late", hasCause("stopped"))
	if first.Health != status.Stopped || first.LastFailure.Title != "Missing file" ||
		!strings.Contains(first.Problem, "has stopped") || !strings.Contains(first.Diagnosis.NextStep, "Put the file there") {
		t.Errorf("got %+v and %+v", first, first.Diagnosis)
	}
	p.await(`stream failed.*next_step="Put the file there.*SIGHUP`)
	must(t, os.Rename(testmedia.Clip(t, "n.mp4", 3, 10), late))
	then := p.awaitStream("late", func(s status.Stream) bool {
		return strings.Contains(s.Diagnosis.NextStep, "there now")
	})
	if strings.Contains(then.Problem, "no such file") || then.Since != first.Since || then.SickSince != first.SickSince {
		t.Errorf("got %+v", then)
	}
	must(t, p.Process.Signal(syscall.SIGHUP))
	p.awaitStream("late", func(s status.Stream) bool { return s.Health == status.Ended && s.Diagnosis == nil })
	p.terminate()
}

func TestACommentInTheConfigStartsAStoppedStream(t *testing.T) {
	t.Parallel()
	late := filepath.Join(t.TempDir(), "late.mp4")
	text := freePorts + fmt.Sprintf("streams: {late: {source: %q, pace: false}, other: %q}\n", late, smallPicture)
	config := configFile(t, text)
	p := start(t, "run", config)
	p.awaitStream("late", hasCause("stopped"))
	must(t, os.Rename(testmedia.Clip(t, "n.mp4", 3, 10), late))
	replaceFile(t, config, text+"# again\n")
	p.awaitStream("late", func(s status.Stream) bool { return s.Health == status.Ended })
	p.terminate()
}

func TestANodeWithNoNATSBlamesNeitherItsPeersNorJetStream(t *testing.T) {
	t.Parallel()
	broker := testnats.Start(t, &server.Options{JetStream: true, StoreDir: t.TempDir()})
	config := configFile(t, sharedConfig(broker.ClientURL(), "{far: {requires: b}, moon: {requires: moon}}"))
	a := startNode(t, config, "a", "")
	startNode(t, config, "b", "b")
	a.awaitStream("far", isPublishing)
	before := a.awaitStream("moon", hasCause("no_labels"))
	broker.Shutdown()
	a.awaitStream("far", func(s status.Stream) bool { return hasCause("no_nats")(s) && s.SickSince != 0 })
	if s := a.awaitStream("moon", hasCause("no_nats")); s.SickSince != before.SickSince {
		t.Errorf("it was %+v, and is %+v", before, s)
	}
}

func TestEveryMistakeOfABadConfigIsListed(t *testing.T) {
	t.Parallel()
	good := freePorts + fmt.Sprintf("include: more.yaml\nstreams:\n  s: %q\n", smallPicture)
	config := configFile(t, good)
	p := start(t, "run", config)
	p.awaitStream("s", isPublishing)
	replaceFile(t, filepath.Join(filepath.Dir(config), "more.yaml"), "streams: {v: {source: a.mp4, loop: 3}}")
	replaceFile(t, config, good+"  t: {source: a.mp4, fsp: 1}\n  u: {source: a.mp4, fps: -1}")
	var node status.Node
	testnats.Eventually(t, "all three are listed", func() bool {
		node = p.report().Nodes[0]
		return len(node.ConfigErrors) == 3
	})
	for i, place := range []string{"config.yaml:6:", "config.yaml:7:", "more.yaml:1:"} {
		if !strings.Contains(node.ConfigErrors[i], place) {
			t.Errorf("got %q, want %s", node.ConfigErrors[i], place)
		}
	}
	if !strings.HasSuffix(node.Problems[0], "(and 2 more)") || node.Diagnoses[0].Code != "bad_config" {
		t.Errorf("got %+v", node)
	}
	p.await(`msg="what to do" about="Bad config"`)
	p.terminate()
}
