package test

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestTheProcessListShowsNoSecretOfASource(t *testing.T) {
	address := freeAddress(t)
	for _, source := range []string{"viewer:hunter22@" + address, address + "/hunter22", address + "?key=hunter22"} {
		p := start(t, "run", "--source=rtsp://"+source, "--nats-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0")
		p.await(`trying again.*rtsp://` + address)
		shown, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.Process.Pid))
		must(t, err)
		if strings.Contains(string(shown), "hunter") || !strings.Contains(string(shown), "--source=rtsp://***") {
			t.Errorf("the process list shows %q", shown)
		}
		p.terminate()
	}
}
