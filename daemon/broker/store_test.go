package broker

import (
	"context"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/sink/store"
	"github.com/streamd-io/streamd/test/testnats"
)

// A frozen server can hold the streams up until the daemon must exit, and so before it closes its link.
func TestWaitingResultsAreSavedThoughTheStopIsHeldUp(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	cfg := config.NATS{
		URL: testnats.Start(t, &server.Options{}).ClientURL(), Prefix: "p", KeepMiB: 1,
		Store: &store.Settings{Keep: time.Hour, GiB: 1},
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	link, err := Open(ctx, cfg, -1)
	if err != nil {
		t.Fatal(err)
	}
	defer link.Close()
	link.Store.Announce("s", []byte("{}"), true)
	stop()
	testnats.Eventually(t, "the event is saved", func() bool {
		saved, _ := filepath.Glob(filepath.Join(leftoverFolders(cfg)[0], "*.waiting"))
		return len(saved) == 1
	})
}

func TestNoTwoStoresShareAFolderForWaitingResults(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	outside, embedded := &store.Settings{}, &store.Settings{Folder: "results"}
	var folders []string
	for _, cfg := range []config.NATS{
		{Store: outside}, {Store: outside, URL: "nats://a"}, {Store: outside, Prefix: "a"}, {Store: outside, Username: "a"},
		{Store: outside, Credentials: "a"}, {Store: outside, Credentials: "a"}, {Store: outside, NKey: "a"},
		{Store: outside, TLS: config.TLS{Cert: "a"}}, {Store: embedded}, {Store: embedded},
	} {
		t.Chdir(t.TempDir()) // so that the same relative path is another
		own := leftoverFolders(cfg)
		inCache := own[len(own)-1]
		if slices.Contains(folders, inCache) {
			t.Errorf("%+v has the folder of an earlier config", cfg)
		}
		folders = append(folders, inCache)
	}
}
