// Package login answers the Basic and Digest challenges of RTSP and HTTP servers. It is not for other programs.
package login

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"net/url"
	"slices"
	"sync"

	"github.com/streamd-io/streamd/ingest/failure"
)

// maxStale is how often in a row a server may call its own fresh nonce stale.
const maxStale = 2

// ErrUnknownScheme is no verdict on the password, which has not been sent.
var ErrUnknownScheme = failure.New(failure.Unsupported,
	"the server asks for a kind of login that we do not know; set it to Digest with MD5 or SHA-256")

// Login is an account on one server, for one attempt to read from it. It is safe for concurrent use.
type Login struct {
	username, password string
	// MayRetry, if set, is asked whether a first refusal may be tested by one more login. That is asked only if
	// the fault may be the server's: it has changed its nonce, or offers another algorithm.
	MayRetry func() bool

	mutex       sync.Mutex
	challenge   challenge // empty until the server asks
	clientNonce string
	uses        int // of the server's nonce
	refusals    int // since the last success
	avoided     int // the strength of an algorithm that has been refused
	accepted    bool
	refused     bool // the password is wrong, and is not sent again, since cameras lock accounts
}

// New takes nil for no account.
func New(account *url.Userinfo) *Login {
	password, _ := account.Password()
	return &Login{username: account.Username(), password: password, refused: account == nil}
}

// Authorization returns that header's value for a request with no body, or nothing if none is to be sent.
func (l *Login) Authorization(method, uri string) string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	switch {
	case l.refused, l.challenge.scheme == "":
		return ""
	case l.challenge.scheme == "basic":
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(l.username+":"+l.password))
	default:
		return l.digest(method, uri)
	}
}

// Challenged takes the WWW-Authenticate headers of a 401, and whether the request had an Authorization.
// It returns nil if the request should be sent again, and else failure.ErrUnauthorized or ErrUnknownScheme.
func (l *Login) Challenged(headers []string, authorized bool) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	next, canAnswer := l.choose(parseChallenges(headers))
	if authorized {
		l.refusals++
		// Many cameras change their nonce without calling it stale, and as many do so after a wrong password.
		isStale := next.isSet("stale") && l.refusals <= maxStale
		hasChanged := l.accepted && l.refusals == 1 && next.scheme == "digest"
		l.refused = l.refused || !isStale && !hasChanged && !l.retries(headers, &next)
	}
	switch {
	case l.refused:
		l.accepted = false
		return failure.ErrUnauthorized
	case !canAnswer:
		return ErrUnknownScheme
	}
	l.take(next)
	return nil
}

// retries decides on a second login, and may change the challenge that it is to answer.
func (l *Login) retries(headers []string, next *challenge) bool {
	if l.refusals > 1 || l.accepted || l.challenge.scheme != "digest" || l.MayRetry == nil {
		return false
	}
	l.avoided = l.challenge.strength() // some cameras offer SHA-256, and keep their passwords only for MD5
	*next, _ = l.choose(parseChallenges(headers))
	isAnother := next.strength() != l.avoided || next.parameters["nonce"] != l.challenge.parameters["nonce"]
	return next.strength() > 0 && isAnother && l.MayRetry()
}

// choose returns the strongest. Basic shows the password, so it is never used with a server that knows Digest.
func (l *Login) choose(offered []challenge) (_ challenge, canAnswer bool) {
	isDigest := func(c challenge) bool { return c.scheme == "digest" }
	if isDigest(l.challenge) || slices.ContainsFunc(offered, isDigest) {
		offered = slices.DeleteFunc(offered, func(c challenge) bool { return !isDigest(c) })
	}
	isAvoided := func(c challenge) bool { return c.strength() == l.avoided || c.strength() == 0 }
	if others := slices.DeleteFunc(slices.Clone(offered), isAvoided); len(others) > 0 {
		offered = others
	}
	if len(offered) == 0 {
		return challenge{}, false
	}
	best := slices.MaxFunc(offered, func(a, b challenge) int { return cmp.Compare(a.strength(), b.strength()) })
	return best, best.strength() > 0
}

func (l *Login) take(next challenge) {
	if l.clientNonce == "" || next.parameters["nonce"] != l.challenge.parameters["nonce"] {
		l.clientNonce, l.uses = rand.Text()[:16], 0
	}
	l.challenge = next
}

// Succeeded is for a request that had an Authorization. It takes the answer's Authentication-Info, if any.
func (l *Login) Succeeded(info string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.accepted, l.refusals = true, 0
	nonce := parseChallenges([]string{"Digest, " + info})[0].parameters["nextnonce"]
	if nonce != "" && l.challenge.scheme == "digest" && nonce != l.challenge.parameters["nonce"] {
		l.challenge.parameters["nonce"], l.uses = nonce, 0
	}
}

// Accepted reports whether the server has taken the password, and not refused it since.
func (l *Login) Accepted() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.accepted
}
