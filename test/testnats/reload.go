package testnats

import (
	"net"

	"github.com/nats-io/nats-server/v2/server"
)

// Reloadable is a server whose options can change while it runs.
type Reloadable struct {
	*server.Server
	t       Scope
	options *server.Options
}

// StartReloadable is Start for such a server.
func StartReloadable(t Scope, options *server.Options) *Reloadable {
	t.Helper()
	running := Start(t, options.Clone())
	options.Host, options.Port, options.NoSigs = "127.0.0.1", running.Addr().(*net.TCPAddr).Port, true
	return &Reloadable{running, t, options}
}

// Reload changes the options, as an edit of the server's file and a SIGHUP do.
func (r *Reloadable) Reload(change func(*server.Options)) {
	r.t.Helper()
	change(r.options)
	if err := r.ReloadOptions(r.options.Clone()); err != nil {
		r.t.Fatal(err)
	}
}
