package login

import (
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/ingest/failure"
)

// The example is that of RFC 7616, section 3.9.1.
func TestDigestAgreesWithItsSpecification(t *testing.T) {
	for algorithm, want := range map[string]string{
		"MD5":     "8ca523f5e9506fed4657c9700eebdbec",
		"SHA-256": "753927fa0e85d155564e2e272a28d1802ca10daf4496794697cf8db5856cb6c1",
	} {
		l := New(url.UserPassword("Mufasa", "Circle of Life"))
		challenge := `Digest realm="http-auth@example.org", qop="auth, auth-int", algorithm=` + algorithm +
			`, nonce="7ypf/xlj9XXwfDPEoM4URrv/xwf94BcCAzFZH4GiTo0v"`
		err := l.Challenged([]string{challenge}, false)
		l.clientNonce = "f2/wE4q74E6zIJEtWaHKaf5wv/H5QzzpXusqGemxURZJ"
		if got := l.Authorization("GET", "/dir/index.html"); err != nil || !strings.Contains(got, want) {
			t.Errorf("%s: got %s and %v", algorithm, got, err)
		}
	}
}

func TestWhenARequestIsSentAgain(t *testing.T) {
	const first, second, stale, success = "Digest nonce=1", "Digest nonce=2", "Digest nonce=3, stale=true", ""
	for name, c := range map[string]struct {
		answers []string
		want    error
	}{
		"a wrong password":         {[]string{first, second}, failure.ErrUnauthorized},
		"a stale nonce":            {[]string{first, stale}, nil},
		"nothing but stale nonces": {[]string{first, stale, stale, stale}, failure.ErrUnauthorized},
		"a changed nonce":          {[]string{first, success, second, success, first}, nil},
		"a changed password":       {[]string{first, success, second, first}, failure.ErrUnauthorized},
		"Basic after Digest":       {[]string{first, success, "Basic"}, failure.ErrUnauthorized},
		"Basic beside Digest":      {[]string{"Basic realm=a, Digest algorithm=SM3"}, ErrUnknownScheme},
		"an unknown scheme":        {[]string{"Bearer realm=a"}, ErrUnknownScheme},
	} {
		l := New(url.UserPassword("viewer", "secret"))
		var err error
		for i, answer := range c.answers {
			if err != nil {
				t.Fatalf("%s: got %v before answer %d", name, err, i)
			}
			if answer == success {
				l.Succeeded("")
			} else {
				err = l.Challenged([]string{answer}, i > 0)
			}
		}
		if next := l.Authorization("GET", "/"); !errors.Is(err, c.want) || (err == nil) != (next != "") {
			t.Errorf("%s: got %v, and then %q", name, err, next)
		}
	}
}

func FuzzChallenges(f *testing.F) {
	f.Add(`Basic realm="a, b", Digest realm="c\"", nonce=d==, qop="auth,auth-int", algorithm=MD5-sess`, "nextnonce=e")
	f.Add("Digest nonce=a", "=")
	f.Fuzz(func(t *testing.T, challenge, info string) {
		l := New(url.UserPassword("viewer", "secret"))
		if l.Challenged([]string{challenge}, false) != nil {
			return
		}
		l.Succeeded(info)
		if got := l.Authorization("GET", "/"); got == "" || strings.ContainsAny(got, "\r\n") {
			t.Errorf("got %q", got)
		}
	})
}
