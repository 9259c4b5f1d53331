package broker

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/natsconn"
	"github.com/streamd-io/streamd/sink/store"
)

// maxReserve is the room that results leave on a disk, for JetStream's own files and the readers' marks.
const maxReserve = 16 << 20

// openStore starts the store if the config has one: on the embedded server, unless that is nil.
func (l *Link) openStore(cfg config.NATS, route nats.Option, embedded *server.Server) error {
	if cfg.Store == nil {
		return nil
	}
	options, err := ClientOptions(cfg)
	if err != nil {
		return err
	}
	complaints := rate.Sometimes{Interval: time.Minute}
	complain := func(_ *nats.Conn, _ *nats.Subscription, err error) {
		complaints.Do(func() { slog.Warn("NATS reports an error on the store's connection", "cause", err) })
	}
	const silence = 5 * time.Second
	options = append(options, route, nats.Name("streamd store"), nats.ErrorHandler(complain),
		nats.RetryOnFailedConnect(true), nats.ReconnectWait(500*time.Millisecond),
		nats.PingInterval(silence), nats.FlusherTimeout(silence))
	var disk store.Disk
	if embedded != nil {
		if disk, err = claimFolder(cfg.Store.Folder, embedded); err != nil {
			return fmt.Errorf("nats.store.folder: %w", err)
		}
	}
	conn, err := natsconn.Connect(cfg.URL, options...)
	if err != nil {
		return err
	}
	if l.Store, err = store.Open(conn.Conn, cfg.Prefix, *cfg.Store, disk); err != nil {
		return fmt.Errorf("nats.store: %w", err)
	}
	l.Store.Recover(leftoverFolders(cfg))
	return nil
}

// leftoverFolders returns where results may wait for the next start: beside the embedded server's store, or else in
// the cache, which is often on another disk. Each store has its own, and on one server each login may have a store.
func leftoverFolders(cfg config.NATS) (folders []string) {
	identity := []string{cfg.URL, cfg.Username, absolute(cfg.Credentials), absolute(cfg.NKey), absolute(cfg.TLS.Cert)}
	if cfg.Store.Folder != "" {
		identity = []string{absolute(cfg.Store.Folder)}
		folders = append(folders, filepath.Join(cfg.Store.Folder, "waiting", cfg.Prefix))
	}
	if cache, err := os.UserCacheDir(); err == nil {
		digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", identity, cfg.Prefix))
		folders = append(folders, filepath.Join(cache, "streamd", "waiting", hex.EncodeToString(digest[:8])))
	}
	return folders
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil && path != "" {
		return whole
	}
	return path
}

// storeFolder runs the embedded server's JetStream in a folder.
type storeFolder struct {
	path     string
	embedded *server.Server
	restarts *rate.Limiter // each leaves a few goroutines behind in the server
}

// claimFolder makes a folder, and keeps other daemons out of it until the server has stopped.
func claimFolder(path string, embedded *server.Server) (*storeFolder, error) {
	const private = 0o700
	if err := os.MkdirAll(path, private); err != nil {
		return nil, err
	}
	if err := unix.Access(path, unix.W_OK); err != nil {
		return nil, fmt.Errorf("%s cannot be written: %w", path, err)
	}
	// All that is kept lies in here. The folder itself may have been there for other uses.
	if err := os.Chmod(filepath.Join(path, server.JetStreamStoreDir), private); err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	lock, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = fmt.Errorf("another daemon uses %s; give each its own, or let both use one server with nats.url", path)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	go func() {
		embedded.WaitForShutdown()
		_ = lock.Close()
	}()
	return &storeFolder{path, embedded, rate.NewLimiter(rate.Every(time.Minute), 5)}, nil
}

// CheckRoom keeps results from filling the disk, on which JetStream would stop for the readers too.
func (f *storeFolder) CheckRoom(bytes int) error { return f.checkRoom(bytes, 1) }

func (f *storeFolder) checkRoom(bytes int, shareOfReserve float64) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(f.path, &disk); err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	size, free := float64(disk.Blocks)*float64(disk.Bsize), float64(disk.Bavail)*float64(disk.Bsize)
	if size > 0 && free < float64(bytes)+shareOfReserve*min(maxReserve, size/8) {
		return fmt.Errorf("the disk of %s is full; make room there, or lower nats.store.gib or keep", f.path)
	}
	return nil
}

// Restart needs less room than results do, so that a store that has filled its disk can be read, and shrinks.
func (f *storeFolder) Restart() error {
	if err := f.checkRoom(0, 0.25); err != nil {
		return err
	}
	if !f.restarts.Allow() {
		return nil
	}
	if err := f.embedded.ShutdownJetStream(); err != nil {
		return err
	}
	// The limits are the streams' own. One here would keep a store from opening after gib has been lowered.
	return f.embedded.EnableJetStream(&server.JetStreamConfig{StoreDir: f.path, MaxStore: 1 << 60, MaxMemory: 1})
}
