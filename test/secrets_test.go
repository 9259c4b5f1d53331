package test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/daemon/check"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/dataset"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testnats"
)

func wantNoSecret(t *testing.T, given, output string) {
	t.Helper()
	for line := range strings.Lines(output) {
		if anyPart.MatchString(line) {
			t.Errorf("a secret is in\n%s\nfor\n%s", line, given)
			return
		}
	}
}

// checked returns what check says of a config, before the last filter for URLs that all its errors pass.
func checked(text string) (said string, cfg *config.Config) {
	cfg, err := config.Parse("c.yaml", []byte(text))
	if err != nil {
		return err.Error(), nil
	}
	for _, d := range cfg.Datasets {
		_, err := dataset.List(d)
		said += fmt.Sprintln(err)
	}
	report, _ := check.Report(cfg, nil, tensor.Format{Model: tensor.YUV, Depth: 8, Width: 64, Height: 48})
	return said + report, cfg
}

func TestCheckRepeatsNoSecretAfterAnySlip(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("PLANTED", plantedInEnvironment)
	r, valid := rand.New(rand.NewPCG(1, 13)), 0
	const tries = 6000
	for i := 0; i < tries && !t.Failed(); i++ {
		text := mistyped(r, []string{"127.0.0.1:554", "cam.example"}[i%2])
		said, cfg := checked(text)
		wantNoSecret(t, text, said)
		if cfg != nil {
			valid++
		}
	}
	if valid < tries/20 || valid > tries/2 {
		t.Errorf("%d of %d configs are valid, so one kind is hardly tried", valid, tries)
	}
}

func TestNoKeyRepeatsASecretThatIsPutThere(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("PLANTED", plantedInEnvironment)
	for _, secret := range []string{"Qz7vKw9xJq", "rtsp://admin:Qz7v@cam.example/Kw9x", "${PLANTED}"} {
		configs := inEveryKey(t, secret)
		if !slices.Contains(configs, fmt.Sprintf(`{"nats":{"tls":{"ca":%q}}}`, secret)) {
			t.Fatal("the schema is not followed to its ends")
		}
		for _, text := range configs {
			said, cfg := checked(text)
			if isItsName := cfg != nil && len(cfg.Streams) > 0 && cfg.Streams[0].Name == secret; !isItsName {
				wantNoSecret(t, text, said)
			}
		}
	}
}

// reachesOnly reports whether a config's sources are files or are at an address, so that it is safe to run.
func reachesOnly(cfg *config.Config, address string) bool {
	return !slices.ContainsFunc(cfg.Streams, func(s settings.Stream) bool {
		return s.Location.Kind != location.File && (s.Location.URL == nil || s.Location.URL.Host != address)
	})
}

func TestADaemonGivesOutNoSecretAfterAnySlip(t *testing.T) {
	t.Setenv("PLANTED", plantedInEnvironment)
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusNotFound)
		_ = r.Write(w)
	}))
	defer echo.Close()
	address := echo.Listener.Addr().String()
	path := configFile(t, freePorts)
	t.Chdir(filepath.Dir(path))
	p := start(t, "run", path, "--log-level", "debug")
	events := make(chan *nats.Msg, 1<<16)
	_, err := testnats.Connect(t, p.natsURL()).ChanSubscribe("streamd.events.>", events)
	must(t, err)

	r := rand.New(rand.NewPCG(2, 13))
	for good, bad := 0, 0; good < 25 && !t.Failed(); {
		text := mistyped(r, address)
		_, cfg := checked(text)
		sign := "reloaded the config"
		switch {
		case cfg != nil && reachesOnly(cfg, address):
			good++
		case cfg == nil && bad <= good:
			bad++
			sign = "the config is bad"
		default:
			continue
		}
		logged := len(p.text())
		replaceFile(t, path, text)
		must(t, p.Process.Signal(syscall.SIGHUP))
		testnats.Eventually(t, sign, func() bool { return strings.Contains(p.text()[logged:], sign) })
		testnats.Eventually(t, "each source has been tried", func() bool {
			return !slices.ContainsFunc(p.report().Streams, func(s status.Stream) bool { return s.State == status.Starting })
		})
		_, streams := p.get("/api/v1/streams")
		_, metrics := p.get("/metrics")
		said := fmt.Sprintf("%s\n%s\n%s", p.text()[logged:], streams, metrics)
		for len(events) > 0 {
			said += string((<-events).Data) + "\n"
		}
		command := start(t, map[bool]string{true: "check", false: "run"}[cfg != nil], path)
		<-command.exited
		wantNoSecret(t, text, said+command.text())
	}
	p.terminate()
	wantNoSecret(t, "all of them", p.text())
}

func TestCommandsRepeatNoSecretInTheWrongPlace(t *testing.T) {
	closed := "url: 'nats://" + freeAddress(t) + "', "
	const listens = " --nats-listen 127.0.0.1:0 --http-listen 127.0.0.1:0"
	lines := []string{
		"X", "run a X", "run --X", "run --password=X", "run X", "check X", "check c.yaml --frame X", "stages X",
		"run --source a --preset X", "run --source a --device X", "run --source a --nats-listen X", "version --log-level X",
		"run --source X" + listens, "probe X --log-level debug", "probe X --json", "probe a --timeout X", "probe a --json=X",
		"probe a --password-file X", "probe a --config X", "tap --url X", "tap --count X", "tap X",
		"run " + configFile(t, freePorts) + " --dataset X",
	}
	const secret = "admin:Qz7v@Kw9x/9xJq"
	for _, text := range []string{
		"http: off\nnats: {" + closed + "credentials: 'X'}", "http: off\nnats: {" + closed + "nkey: 'X'}",
		"http: off\nnats: {" + closed + "tls: {ca: 'X'}}", "http: off\nnats: {" + closed + "tls: {cert: 'X', key: 'X'}}",
		"http: off\nnats: {listen: '127.0.0.1:0', tls: {cert: 'X', key: 'X'}}",
		"http: {listen: '127.0.0.1:0', tls: {cert: 'X', key: 'X'}}",
		freePorts + "shm: 'X'\nstreams: {a: {source: a, transport: shm}}",
	} {
		lines = append(lines, "run "+configFile(t, strings.ReplaceAll(text, "X", secret)))
	}
	for _, line := range lines {
		args := strings.Fields(line)
		for i, arg := range args {
			if !filepath.IsAbs(arg) {
				args[i] = strings.ReplaceAll(arg, "X", secret)
			}
		}
		p := start(t, args...)
		<-p.exited
		if p.ProcessState.Success() || p.text() == "" {
			t.Errorf("%s should fail, and say why", line)
		}
		wantNoSecret(t, line, p.text())
	}
}
