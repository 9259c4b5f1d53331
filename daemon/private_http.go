package daemon

import (
	"errors"
	"log/slog"
	"net"
	"os"
	"strconv"
	"syscall"

	"github.com/streamd-io/streamd/daemon/config"
)

// maxPortTries is more than the private daemons that one rank starts, which is one for each dataset.
const maxPortTries = 16

// listenPrivately gives each rank of a host the port plus its local rank. While that is taken, it adds the number of
// ranks. Training matters more than its page, so with no free port there is no listener, and no error.
func listenPrivately(cfg config.HTTP) (net.Listener, error) {
	host, first, _ := net.SplitHostPort(cfg.Listen) // it has been checked
	port, _ := strconv.Atoi(first)
	if port == 0 { // which off gives too
		return listenHTTP(cfg)
	}
	rank, _ := strconv.Atoi(os.Getenv("LOCAL_RANK"))
	ranks, _ := strconv.Atoi(os.Getenv("LOCAL_WORLD_SIZE"))
	var listener net.Listener
	var err error
	for try := range maxPortTries {
		cfg.Listen = net.JoinHostPort(host, strconv.Itoa(port+max(rank, 0)+try*max(ranks, 1)))
		if listener, err = listenHTTP(cfg); !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	if err != nil {
		slog.Warn("going on without a status page", "cause", err)
	}
	return listener, nil
}
