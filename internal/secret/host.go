package secret

import (
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	hostName = regexp.MustCompile(`^[\pL\pN\pM_.-]*$`)
	// A token that has lost its @ or its / runs into the name. It nearly always brings capitals, digits at the end
	// of the domain, or too many letters.
	usualName  = regexp.MustCompile(`^(\p{Ll}[\p{Ll}\pN_-]{0,29}|([\p{Ll}\pN_-]{1,30}\.)+\p{Ll}{1,12}\.?)$`)
	usualPorts = []string{"", "80", "322", "443", "554", "1935", "4222", "8000", "8080", "8443", "8554", "9480"}
)

// split takes apart a host and its port, if it has one.
func split(address string) (host, port string, isIP bool) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), ""
	}
	_, err = netip.ParseAddr(host)
	return host, port, err == nil
}

// IsAddress reports whether a text is a host with or without a port, and so cannot be a login that has lost its @.
func IsAddress(address string) bool {
	host, port, isIP := split(address)
	_, err := strconv.ParseUint(port, 10, 16)
	return (isIP || hostName.MatchString(host)) && (port == "" || err == nil)
}

// Address returns as much of a host and port as is known to be one. An unusual port after a name or after nothing,
// as in admin:1234, may be a password with no @ after it.
func Address(address string) string {
	host, port, isIP := split(address)
	isKnown := isIP || host == "localhost"
	switch {
	case !isKnown && host != "" && !usualName.MatchString(host):
		return Mask
	case isKnown && IsAddress(address) || slices.Contains(usualPorts, port):
		return address
	default:
		return net.JoinHostPort(host, Mask)
	}
}
