package trust

import (
	"cmp"
	"net"
	"net/url"
	"strings"
)

// Server is where a connection goes, as far as a login is concerned.
type Server struct {
	Host, Port string
	TLS        bool
}

var schemes = map[string]Server{
	"http": {Port: "80"}, "https": {Port: "443", TLS: true},
	"rtsp": {Port: "554"}, "rtsps": {Port: "322", TLS: true},
	"rtmps": {Port: "443", TLS: true}, "rtmpt": {Port: "80"}, "rtmpte": {Port: "80"}, "rtmpts": {Port: "443", TLS: true},
	"tls": {TLS: true}, "gophers": {Port: "70", TLS: true},
}

// ServerOf returns the one that a URL names.
func ServerOf(u *url.URL) Server {
	usual := schemes[Scheme(u)]
	return Server{strings.ToLower(u.Hostname()), cmp.Or(u.Port(), usual.Port), usual.TLS}
}

// Scheme is that of the connection, which for crypto+https is https.
func Scheme(u *url.URL) string { return u.Scheme[strings.LastIndexByte(u.Scheme, '+')+1:] }

// Address is for dialling.
func (s Server) Address() string { return net.JoinHostPort(s.Host, s.Port) }

// SharesLoginWith reports whether a login for s may go to another: the same, or the same with TLS where s has none.
func (s Server) SharesLoginWith(other Server) bool {
	isUpgrade := !s.TLS && other.TLS && (s.Port == other.Port ||
		s.Port == schemes["http"].Port && other.Port == schemes["https"].Port ||
		s.Port == schemes["rtsp"].Port && other.Port == schemes["rtsps"].Port)
	return s == other || s.Host == other.Host && isUpgrade
}
