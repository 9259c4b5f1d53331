package login

import (
	"encoding/hex"
	"fmt"
	"strings"
)

var quoting = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\r", "", "\n", "")

func quoted(name, value string) string { return name + `="` + quoting.Replace(value) + `"` }

// digest answers the challenge as RFC 7616 says, for a request with no body.
func (l *Login) digest(method, uri string) string {
	c := l.challenge
	newHash, perSession := c.algorithm()
	sum := func(parts ...string) string {
		h := newHash()
		h.Write([]byte(strings.Join(parts, ":")))
		return hex.EncodeToString(h.Sum(nil))
	}
	realm, nonce, protection := c.parameters["realm"], c.parameters["nonce"], c.protection()
	l.uses++
	count := fmt.Sprintf("%08x", l.uses)

	secret, request := sum(l.username, realm, l.password), sum(method, uri)
	if perSession {
		secret = sum(secret, nonce, l.clientNonce)
	}
	if protection == "auth-int" {
		request = sum(method, uri, sum())
	}
	response := sum(secret, nonce, request)
	if protection != "" {
		response = sum(secret, nonce, count, l.clientNonce, protection, request)
	}

	fields := []string{
		quoted("username", l.username), quoted("realm", realm), quoted("nonce", nonce),
		quoted("uri", uri), quoted("response", response),
	}
	if algorithm := c.parameters["algorithm"]; algorithm != "" {
		fields = append(fields, "algorithm="+algorithm)
	}
	if opaque, isGiven := c.parameters["opaque"]; isGiven {
		fields = append(fields, quoted("opaque", opaque))
	}
	if protection != "" {
		fields = append(fields, "qop="+protection, "nc="+count)
	}
	if protection != "" || perSession {
		fields = append(fields, quoted("cnonce", l.clientNonce))
	}
	return "Digest " + strings.Join(fields, ", ")
}
