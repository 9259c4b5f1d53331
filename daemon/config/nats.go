package config

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/sink/store"
)

// NATS names the server to publish to, or sets up the embedded one if URL is empty.
type NATS struct {
	URL            string `key:"url" doc:"The servers to use, with commas between them. Without it, the embedded server runs."`
	Listen         string `key:"listen" doc:"The embedded server's address."`
	Prefix         string `key:"prefix" doc:"The start of every subject."`
	Username       string `key:"username" doc:"The login for url, or the one that the embedded server demands."`
	Password       string `key:"password" doc:"Its password."`
	Token          string `key:"token" doc:"Instead of username and password."`
	Credentials    string `key:"credentials,file" doc:"The path of a .creds file."`
	NKey           string `key:"nkey,file" doc:"The path of an NKey seed."`
	TLS            TLS    `key:"tls" doc:"Paths of PEM files."`
	AllowAnonymous bool   `key:"allow_anonymous" doc:"With no login, lets every user into the embedded server, and lets it listen beyond loopback."`
	KeepMiB        int    `key:"keep_mib" range:"1 1048576" doc:"The memory for bodies that wait to be fetched."`

	Store *store.Settings `key:"store" doc:"Keeps detections and events in JetStream, for durable readers."`
}

// TLS holds the paths of PEM files.
type TLS struct {
	CA   string `key:"ca,file" doc:"The authority that signed the server."`
	Cert string `key:"cert,file" doc:"Our certificate as a client of url, or else that of the embedded server."`
	Key  string `key:"key,file" doc:"Its private key."`
}

var dottedName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

func (n *NATS) read(node strict.Node) {
	if !node.Decode(n) {
		return
	}
	for _, path := range []*string{&n.Credentials, &n.NKey, &n.TLS.CA, &n.TLS.Cert, &n.TLS.Key} {
		*path = node.Resolve(*path)
	}
	if n.URL != "" && node.At("listen") != node {
		node.At("listen").Errorf("listen is for the embedded server, which does not run when url is set; remove one of them")
	}
	if n.Store != nil {
		n.Store.Complete(node.At("store"), n.URL == "")
	}
	if key, err := n.Check(); err != nil {
		node.At(key).Errorf("%v", err)
	}
}

// Check returns what is wrong, and with which key.
func (n *NATS) Check() (key string, err error) {
	logins := []string{n.Username, n.Token, n.Credentials, n.NKey}
	logins = slices.DeleteFunc(logins, func(s string) bool { return s == "" })
	switch {
	case !dottedName.MatchString(n.Prefix):
		return "prefix", errors.New("prefix must be letters, digits, - and _, with dots between its parts")
	case (n.Username == "") != (n.Password == ""):
		return "username", errors.New("username and password go together; set both")
	case len(logins) > 1:
		return "", errors.New("set only one of username, token, credentials and nkey")
	case (n.TLS.Cert == "") != (n.TLS.Key == ""):
		return "tls", errors.New("cert and key go together; set both")
	case n.URL != "":
		return "url", checkServers(n.URL)
	case n.Credentials != "" || n.NKey != "" || n.TLS.CA != "" && n.TLS.Cert == "":
		return "", errors.New("credentials, nkey and a tls.ca alone are for connecting to a server; set url too")
	}
	return "listen", cmp.Or(checkAddress(n.Listen), checkExposure("nats", n.Listen, len(logins) > 0 || n.AllowAnonymous))
}

// IsAwaited reports whether subscribers may be waiting for the server to start: it is ours, on a port that they know.
func (n *NATS) IsAwaited() bool { return n.URL == "" && !strings.HasSuffix(n.Listen, ":0") }

// EmbeddedURL returns what a client connects to, for the embedded server at an address.
func (n *NATS) EmbeddedURL(address string) string {
	if n.TLS.Cert != "" {
		return "tls://" + address
	}
	return "nats://" + address
}

func checkServers(list string) error {
	for server := range strings.SplitSeq(list, ",") {
		parsed, err := url.Parse(strings.TrimSpace(server))
		isURL := err == nil && parsed.Host != "" && secret.IsAddress(parsed.Host)
		if !isURL || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, parsed.Scheme) {
			return errors.New("url must be like nats://host:4222 or tls://host:4222, with commas between several; " +
				"a password is safer in its own key")
		}
	}
	return nil
}
