// Package web is the daemon's HTTP side: probes, metrics, the API and the status page. It is not for other programs.
package web

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"strconv"

	"github.com/streamd-io/streamd/daemon/access"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/daemon/preview"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/tensor"
)

// ErrNotFound is the cause when no stream or output has a name.
var ErrNotFound = errors.New("not found")

// Daemon is what the routes show.
type Daemon interface {
	NATSConnected() bool
	// NotReady returns why the daemon cannot do its work, or nothing.
	NotReady() string
	// Report covers the whole cluster, if there is one.
	Report(context.Context) status.Report
	// Snapshot returns a JPEG. An empty output stands for the stream's main one.
	Snapshot(ctx context.Context, stream, output string, view preview.View) ([]byte, error)
}

//go:embed page
var files embed.FS

// handler serves the two probes to anyone, and the rest to those whom the config lets in.
// A route that shows a picture or a result goes through private. The status holds only states, counts and causes.
func handler(cfg config.HTTP, users *access.Users, daemon Daemon, metrics http.Handler) http.Handler {
	r := routes{daemon, cfg, users}
	guarded, open := http.NewServeMux(), http.NewServeMux()
	page, _ := fs.Sub(files, "page") // the name is valid
	guarded.Handle("GET /", http.FileServerFS(page))
	guarded.Handle("GET /metrics", metrics)
	guarded.HandleFunc("GET /api/v1/streams", r.streams)
	guarded.HandleFunc("GET /api/v1/streams/{stream}", r.stream)
	guarded.Handle("GET /api/v1/streams/{stream}/snapshot.jpg", private(cfg, users, r.snapshot))
	guarded.HandleFunc("GET /api/v1/models", r.models)
	guarded.HandleFunc("GET /api/v1/datasets", r.datasets)
	guarded.HandleFunc("GET /api/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, "there is no such route")
	})
	open.HandleFunc("GET /healthz", r.health)
	open.HandleFunc("GET /readyz", r.readiness)
	open.Handle("/", guard(cfg, guarded))
	return confine(open)
}

type routes struct {
	Daemon
	cfg   config.HTTP
	users *access.Users
}

type object = map[string]string

func answer(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the asker has gone
}

func refuse(w http.ResponseWriter, code int, format string, args ...any) {
	answer(w, code, object{"error": fmt.Sprintf(format, args...)})
}

// health answers 200 even without NATS, since restarting the daemon would not bring the server back.
func (r routes) health(w http.ResponseWriter, _ *http.Request) {
	if r.NATSConnected() {
		answer(w, http.StatusOK, object{"status": "ok", "nats": "connected"})
	} else {
		answer(w, http.StatusOK, object{"status": "degraded", "nats": "disconnected"})
	}
}

func (r routes) readiness(w http.ResponseWriter, _ *http.Request) {
	if cause := r.NotReady(); cause != "" {
		answer(w, http.StatusServiceUnavailable, object{"status": "not ready", "cause": cause})
	} else {
		answer(w, http.StatusOK, object{"status": "ready"})
	}
}

// report tells only those who may see pictures which videos a dataset skips, and where its trainers run.
func (r routes) report(request *http.Request) status.Report {
	ctx := request.Context()
	report := r.Report(ctx)
	if len(report.Datasets) > 0 && !r.cfg.HasLogin() && !r.cfg.AllowAnonymous &&
		r.users.Check(ctx, ctx.Value(connKey{}).(*net.TCPConn)) != nil {
		report.Withhold()
	}
	return report
}

func (r routes) streams(w http.ResponseWriter, request *http.Request) {
	answer(w, http.StatusOK, r.report(request))
}

func (r routes) models(w http.ResponseWriter, request *http.Request) {
	answer(w, http.StatusOK, map[string]any{"models": append([]status.Model{}, r.report(request).Models...)})
}

func (r routes) datasets(w http.ResponseWriter, request *http.Request) {
	answer(w, http.StatusOK, map[string]any{"datasets": append([]status.Dataset{}, r.report(request).Datasets...)})
}

func (r routes) stream(w http.ResponseWriter, request *http.Request) {
	name := request.PathValue("stream")
	for _, stream := range r.Report(request.Context()).Streams {
		if stream.Name == name {
			answer(w, http.StatusOK, stream)
			return
		}
	}
	refuse(w, http.StatusNotFound, "there is no stream %.140q", name)
}

func (r routes) snapshot(w http.ResponseWriter, request *http.Request) {
	query := request.URL.Query()
	view := preview.View{Width: tensor.MaxSide, Trim: query.Get("trim") == "true"}
	if query.Has("width") {
		view.Width, _ = strconv.Atoi(query.Get("width"))
		if view.Width < 1 {
			refuse(w, http.StatusBadRequest, "width must be a number of pixels, such as 320")
			return
		}
	}
	picture, err := r.Snapshot(request.Context(), request.PathValue("stream"), query.Get("output"), view)
	switch {
	case errors.Is(err, ErrNotFound):
		refuse(w, http.StatusNotFound, "%v", err)
	case err != nil:
		refuse(w, http.StatusServiceUnavailable, "%v", err)
	default:
		w.Header().Set("Content-Type", "image/jpeg")
		if published := status.SnapshotTime(picture); published != "" {
			w.Header().Set("Streamd-Time-Ns", published)
		}
		_, _ = w.Write(picture)
	}
}
