package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/daemon/config"
)

// confine keeps other sites from embedding an answer, and the page from reaching them.
func confine(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy",
			"default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, request)
	})
}

func guard(cfg config.HTTP, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch host := (&url.URL{Host: request.Host}).Hostname(); {
		case !knowsHost(cfg, strings.TrimSuffix(strings.ToLower(host), ".")):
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

// knowsHost stops a site that points its own name at this address, after which a browser would let it read the answers.
func knowsHost(cfg config.HTTP, host string) bool {
	if len(cfg.Hosts) == 0 && (cfg.HasLogin() || !config.IsLoopback(cfg.Listen)) {
		return true
	}
	return net.ParseIP(host) != nil || host == "localhost" || strings.HasSuffix(host, ".localhost") ||
		slices.ContainsFunc(cfg.Hosts, func(known string) bool { return strings.EqualFold(known, host) })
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
		return isBasic && matches(username+":"+password, cfg.Username+":"+cfg.Password)
	}
	if scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		password = token
	}
	return matches(password, cfg.Token)
}

func matches(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}
