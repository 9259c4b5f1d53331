package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamd-io/streamd/internal/strict"
)

// NATS names the server to publish to, or sets up the embedded one if URL is empty.
type NATS struct {
	URL            string `key:"url" doc:"The servers to use, with commas between them. Without it, the embedded server runs."`
	Listen         string `key:"listen" doc:"The embedded server's address."`
	Prefix         string `key:"prefix" doc:"The start of every subject."`
	Username       string `key:"username" doc:"The login for url, or the one that the embedded server demands."`
	Password       string `key:"password" doc:"Its password."`
	Token          string `key:"token" doc:"Instead of username and password."`
	Credentials    string `key:"credentials" doc:"The path of a .creds file."`
	NKey           string `key:"nkey" doc:"The path of an NKey seed."`
	TLS            TLS    `key:"tls" doc:"Paths of PEM files, for url."`
	AllowAnonymous bool   `key:"allow_anonymous" doc:"Lets the embedded server listen beyond loopback with no login."`
	KeepMiB        int    `key:"keep_mib" range:"1 1048576" doc:"The memory for bodies that wait to be fetched."`
}

// TLS holds the paths of PEM files.
type TLS struct {
	CA   string `key:"ca" doc:"The authority that signed the server."`
	Cert string `key:"cert" doc:"Our certificate."`
	Key  string `key:"key" doc:"Its private key."`
}

// HTTP sets up the health endpoint.
type HTTP struct {
	Listen string `key:"listen,bare" doc:"A host and a port, or off."`
}

// Off is the value of HTTP.Listen that serves nothing.
const Off = "off"

var prefix = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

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
	if key, err := n.Check(); err != nil {
		node.At(key).Errorf("%v", err)
	}
}

// Check returns what is wrong, and with which key.
func (n *NATS) Check() (key string, err error) {
	logins := slices.DeleteFunc([]string{n.Username, n.Token, n.Credentials, n.NKey}, func(s string) bool { return s == "" })
	switch {
	case !prefix.MatchString(n.Prefix):
		return "prefix", fmt.Errorf("prefix %q must be letters, digits, - and _, with dots between its parts", n.Prefix)
	case (n.Username == "") != (n.Password == ""):
		return "username", errors.New("username and password go together; set both")
	case len(logins) > 1:
		return "", errors.New("set only one of username, token, credentials and nkey")
	case (n.TLS.Cert == "") != (n.TLS.Key == ""):
		return "tls", errors.New("cert and key go together; set both")
	case n.URL != "":
		return "url", checkServers(n.URL)
	case n.Credentials != "" || n.NKey != "" || n.TLS != TLS{}:
		return "", errors.New("credentials, nkey and tls are for connecting to a server; set url too")
	}
	host, err := checkAddress(n.Listen)
	if err == nil && host != "localhost" && !net.ParseIP(host).IsLoopback() && len(logins) == 0 && !n.AllowAnonymous {
		err = errors.New("this address lets anyone on the network watch the streams; " +
			"set nats.token, or nats.username and nats.password, or nats.allow_anonymous: true")
	}
	return "listen", err
}

func checkServers(list string) error {
	for server := range strings.SplitSeq(list, ",") {
		parsed, err := url.Parse(strings.TrimSpace(server))
		if err != nil || parsed.Host == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, parsed.Scheme) {
			return errors.New("url must be like nats://host:4222 or tls://host:4222, with commas between several; a password is safer in its own key")
		}
	}
	return nil
}

func checkAddress(address string) (host string, err error) {
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", fmt.Errorf("listen must be a host and a port, such as 127.0.0.1:9000, not %q", address)
	}
	return host, nil
}

func (h *HTTP) read(node strict.Node) {
	if !node.Decode(h) {
		return
	}
	if err := h.Check(); err != nil {
		node.At("listen").Errorf("%v", err)
	}
}

// Check returns what is wrong with the address.
func (h *HTTP) Check() error {
	if strings.EqualFold(h.Listen, "false") { // what a YAML 1.1 tool makes of off
		h.Listen = Off
	}
	if _, err := checkAddress(h.Listen); err != nil && h.Listen != Off {
		return fmt.Errorf("%w; or write off", err)
	}
	return nil
}
