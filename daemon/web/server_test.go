package web

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/daemon/metrics"
)

// slowReader takes nothing until the test ends.
type slowReader struct {
	http.ResponseWriter
	t       *testing.T
	stalled chan struct{}
}

func (r slowReader) Write(data []byte) (int, error) {
	select {
	case r.stalled <- struct{}{}:
	case <-r.t.Context().Done():
	}
	<-r.t.Context().Done()
	return len(data), nil
}

func TestSlowReadersDoNotKeepPrometheusOut(t *testing.T) {
	nothing := func() metrics.Reading { return metrics.Reading{} }
	server := NewServer(config.Defaults().HTTP, nil, nil, metrics.Handler(nothing))
	scrape := func(w http.ResponseWriter) {
		server.Handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://localhost/metrics", nil))
	}
	for range 20 {
		reader := slowReader{httptest.NewRecorder(), t, make(chan struct{})}
		go scrape(reader)
		<-reader.stalled
	}
	answer := httptest.NewRecorder()
	scrape(answer)
	if answer.Code != http.StatusOK || !strings.Contains(answer.Body.String(), "streamd_build_info") {
		t.Errorf("got %d %.200s", answer.Code, answer.Body)
	}
}

func TestAPanicIsLoggedAsAnError(t *testing.T) {
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError})))
	server := NewServer(config.Defaults().HTTP, nil, nil, nil) // with no daemon to ask
	answer := httptest.NewRecorder()
	server.Handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://localhost/healthz", nil))
	if answer.Code != http.StatusInternalServerError || !strings.Contains(log.String(), "routes.health") {
		t.Errorf("got %d, and the log has %s", answer.Code, &log)
	}
}
