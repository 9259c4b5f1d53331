package web

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/daemon/access"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/secret"
)

// confine keeps other sites from embedding an answer, and the page from reaching them.
func confine(next http.Handler) http.Handler {
	policy := "default-src 'self'; script-src 'self' '" + inlineScriptHash() + "'; img-src 'self' blob: data:; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, request)
	})
}

// inlineScriptHash names the one script that the page must run before it can find its files.
func inlineScriptHash() string {
	page, _ := files.ReadFile("page/index.html") // it is embedded
	_, rest, _ := bytes.Cut(page, []byte("<script>"))
	script, _, _ := bytes.Cut(rest, []byte("</script>"))
	sum := sha256.Sum256(script)
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

func guard(cfg config.HTTP, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch host := (&url.URL{Host: request.Host}).Hostname(); {
		case !acceptsAnyHost(cfg, request) && !knowsHost(cfg, host):
			refuse(w, http.StatusForbidden,
				"the name %.260q is not this daemon's; use its address, or add the name to http.hosts", host)
		case isFromElsewhere(request):
			refuse(w, http.StatusForbidden, "pages of other sites may not use this daemon")
		case cfg.HasLogin() && !isLoggedIn(cfg, request):
			w.Header().Set("WWW-Authenticate", `Basic realm="streamd", charset="UTF-8"`)
			refuse(w, http.StatusUnauthorized, "this needs the login or the token in the config's http section")
		default:
			next.ServeHTTP(w, request)
		}
	})
}

// private serves only the users of this host who may see pictures and results, unless the config says who may.
func private(cfg config.HTTP, users *access.Users, next http.HandlerFunc) http.Handler {
	if cfg.HasLogin() || cfg.AllowAnonymous {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		ctx := request.Context()
		if err := users.Check(ctx, ctx.Value(connKey{}).(*net.TCPConn)); err != nil {
			users.Log(err)
			refuse(w, http.StatusForbidden, "%v", err)
			return
		}
		next(w, request)
	})
}

// acceptsAnyHost is true with a login, which a browser keeps for each name. It is also true for the metrics of a daemon
// on the network, which Prometheus asks for under whatever name it has discovered.
func acceptsAnyHost(cfg config.HTTP, request *http.Request) bool {
	return len(cfg.Hosts) == 0 && (cfg.HasLogin() || request.URL.Path == "/metrics" && !config.IsLoopback(cfg.Listen))
}

// knowsHost stops a site that points its own name at this address, after which a browser would let it read the answers.
func knowsHost(cfg config.HTTP, host string) bool {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	listen, _, _ := net.SplitHostPort(cfg.Listen)
	machine, _ := os.Hostname()
	known := append([]string{"localhost", listen, machine}, cfg.Hosts...)
	return net.ParseIP(host) != nil || strings.HasSuffix(host, ".localhost") ||
		slices.ContainsFunc(known, func(name string) bool { return strings.EqualFold(name, host) })
}

// isFromElsewhere lets through a link that the user follows.
func isFromElsewhere(request *http.Request) bool {
	site := request.Header.Get("Sec-Fetch-Site")
	return (site == "cross-site" || site == "same-site") && request.Header.Get("Sec-Fetch-Dest") != "document"
}

// isLoggedIn takes a token as a password too, since that is all that a browser asks for.
func isLoggedIn(cfg config.HTTP, request *http.Request) bool {
	username, password, isBasic := request.BasicAuth()
	if cfg.Token == "" {
		return isBasic && secret.Matches(username+":"+password, cfg.Username+":"+cfg.Password)
	}
	if scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		password = token
	}
	return secret.Matches(password, cfg.Token)
}
