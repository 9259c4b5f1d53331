package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/streamd-io/streamd/internal/strict"
)

// HTTP sets up the probes, the metrics, the API and the status page.
type HTTP struct {
	Listen         string    `key:"listen,bare" doc:"A host and a port, or off."`
	Username       string    `key:"username" doc:"The login that everything but the two probes demands."`
	Password       string    `key:"password" doc:"Its password."`
	Token          string    `key:"token" doc:"Instead of username and password: a bearer token, which a browser gives as the password."`
	AllowAnonymous bool      `key:"allow_anonymous" doc:"With no login, serves pictures to every user, and lets it listen beyond loopback."`
	Hosts          []string  `key:"hosts" doc:"The names under which it is reached, such as a proxy's, beside localhost, the host's name and addresses."`
	TLS            ServerTLS `key:"tls" doc:"Paths of PEM files, to serve HTTPS."`
}

// ServerTLS holds the paths of a server's PEM files.
type ServerTLS struct {
	Cert string `key:"cert,required,file" doc:"The certificate, followed by any intermediate ones."`
	Key  string `key:"key,required,file" doc:"Its private key."`
}

// Off is the value of HTTP.Listen that serves nothing.
const Off = "off"

// HasLogin reports whether requests need a credential.
func (h *HTTP) HasLogin() bool { return h.Username != "" || h.Token != "" }

func (h *HTTP) read(node strict.Node) {
	if !node.Decode(h) {
		return
	}
	h.TLS.Cert, h.TLS.Key = node.Resolve(h.TLS.Cert), node.Resolve(h.TLS.Key)
	for _, host := range h.Hosts {
		if !dottedName.MatchString(host) {
			node.At("hosts").Errorf("each of hosts is a name such as streamd.example, with no scheme, port or wildcard")
		}
	}
	if key, err := h.Check(); err != nil {
		node.At(key).Errorf("%v", err)
	}
}

// Check returns what is wrong, and with which key.
func (h *HTTP) Check() (key string, err error) {
	if strings.EqualFold(h.Listen, "false") { // what a YAML 1.1 tool makes of off
		h.Listen = Off
	}
	switch err := checkAddress(h.Listen); {
	case (h.Username == "") != (h.Password == ""):
		return "username", errors.New("username and password go together; set both")
	case h.Username != "" && h.Token != "":
		return "token", errors.New("set either username or token")
	case h.Listen == Off:
		return "", nil
	case err != nil:
		return "listen", fmt.Errorf("%w; or write off", err)
	default:
		return "listen", checkExposure("http", h.Listen, h.HasLogin() || h.AllowAnonymous)
	}
}

// LoadHTTP reads that section alone, so that a mistake elsewhere in the file cannot make a running daemon seem dead.
func LoadHTTP(path string) (HTTP, error) {
	section := Defaults().HTTP
	text, err := Read(path)
	if err != nil {
		return section, err
	}
	root, err := strict.Parse(path, text)
	if err != nil {
		return section, err
	}
	if node := root.At("http"); node != root {
		section.read(node)
	}
	return section, root.Err()
}
