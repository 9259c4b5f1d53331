package testmedia

import (
	"cmp"
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"strings"
)

// Digest is a camera's way of checking a Digest login.
type Digest struct {
	Algorithm, QOP, Opaque string
	Format                 string   // of the challenge, around the nonce, in place of the usual one
	Others                 []string // challenges that it sends first, and does not accept
	Uses                   int      // that a nonce has, if they are limited
	Silent                 bool     // it does not say that a nonce is stale
	Announces              bool     // it gives the next nonce in each answer
	From                   string   // the first method that needs the login, if that is not OPTIONS
}

type nonceState struct {
	number, uses int
	count        string
	begun        bool
}

func (n *nonceState) nonce() string { return fmt.Sprintf("bm9u/2U+%d==", n.number) }

// Quirk returns a camera's login, for the account viewer with the password secret unless it has another.
func (d Digest) Quirk(name string) Quirk {
	stateOf := func(v *Visit) *nonceState {
		if v.State[name] == nil {
			v.State[name] = &nonceState{}
		}
		return v.State[name].(*nonceState)
	}
	return Quirk{
		Name: name, Group: "login", Setup: giveAccount,
		Login: func(v *Visit, r *Request) ([]string, bool) { return d.check(v.Camera, stateOf(v), r) },
		Answer: func(v *Visit, _ *Request, a *Answer) {
			if d.Announces && a.Status != 401 {
				a.Set("Authentication-Info", fmt.Sprintf("nextnonce=%q", stateOf(v).nonce()))
			}
		},
	}
}

func giveAccount(c *OddCamera) {
	c.Username, c.Password = cmp.Or(c.Username, "viewer"), cmp.Or(c.Password, "secret")
}

func (d Digest) check(c *OddCamera, n *nonceState, r *Request) (challenges []string, wrong bool) {
	if n.begun = n.begun || d.From == "" || r.Method == d.From; !n.begun {
		return nil, false
	}
	fields := r.LoginFields()
	isGiven := r.Header.Get("Authorization") != ""
	isRight := fields["response"] == d.response(c, r) && fields["opaque"] == d.Opaque && fields["uri"] == r.URL
	if isRight && fields["nonce"] == n.nonce() && (d.QOP == "" || fields["nc"] > n.count) {
		n.count = fields["nc"]
		if n.uses++; n.uses == d.Uses {
			*n = nonceState{number: n.number + 1, begun: true}
		}
		return nil, false
	}
	if isGiven && !isRight { // as live555 does
		*n = nonceState{number: n.number + 1, begun: true}
	}
	challenge := fmt.Sprintf(cmp.Or(d.Format, `Digest realm="camera", nonce="%s"`), n.nonce())
	for _, p := range [][2]string{{", algorithm=%s", d.Algorithm}, {", qop=%q", d.QOP}, {", opaque=%q", d.Opaque}} {
		if p[1] != "" && d.Format == "" {
			challenge += fmt.Sprintf(p[0], p[1])
		}
	}
	if isRight && !d.Silent {
		challenge += ", stale=TRUE"
	}
	return append(d.Others[:len(d.Others):len(d.Others)], challenge), isGiven && !isRight
}

func (d Digest) response(c *OddCamera, r *Request) string {
	algorithm, perSession := strings.CutSuffix(d.Algorithm, "-sess")
	hash := func(parts ...string) string {
		data := []byte(strings.Join(parts, ":"))
		switch algorithm {
		case "SHA-256":
			return fmt.Sprintf("%x", sha256.Sum256(data))
		case "SHA-512-256":
			return fmt.Sprintf("%x", sha512.Sum512_256(data))
		default:
			return fmt.Sprintf("%x", md5.Sum(data))
		}
	}
	f := r.LoginFields()
	first, second := hash(c.Username, "camera", c.Password), hash(r.Method, f["uri"])
	if perSession {
		first = hash(first, f["nonce"], f["cnonce"])
	}
	if d.QOP == "auth-int" {
		second = hash(r.Method, f["uri"], hash(""))
	}
	if d.QOP == "" {
		return hash(first, f["nonce"], second)
	}
	return hash(first, f["nonce"], f["nc"], f["cnonce"], f["qop"], second)
}

// LoginQuirks are the ways in which cameras ask for a login.
var LoginQuirks = []Quirk{
	Digest{QOP: "auth"}.Quirk("Digest with qop"),
	Digest{QOP: "auth-int, auth", Opaque: "5c, c0"}.Quirk("Digest with two qops and opaque"),
	Digest{QOP: "auth-int"}.Quirk("Digest with auth-int"),
	Digest{Algorithm: "MD5-sess", QOP: "auth"}.Quirk("Digest with MD5-sess"),
	Digest{Algorithm: "SHA-256"}.Quirk("Digest with SHA-256"),
	Digest{Algorithm: "SHA-256-sess", QOP: "auth"}.Quirk("Digest with SHA-256-sess"),
	Digest{Algorithm: "SHA-512-256", QOP: "auth"}.Quirk("Digest with SHA-512-256"),
	Digest{Others: []string{`Basic realm="camera"`, "Negotiate"}}.Quirk("Digest after Basic"),
	Digest{Format: `Basic realm="a, b", Digest realm="camera", nonce="%s", NTLM`}.Quirk("three challenges in a line"),
	Digest{QOP: "auth", Format: `DIGEST Realm = "camera" NONCE=%s,qop=AUTH,algorithm="md5",`}.Quirk("odd Digest spelling"),
	Digest{QOP: "auth", Uses: 2}.Quirk("a nonce that goes stale"),
	Digest{Uses: 1}.Quirk("a nonce for each request"),
	Digest{Uses: 1, Silent: true}.Quirk("a nonce that changes unannounced"),
	Digest{QOP: "auth", Uses: 1, Announces: true, Silent: true}.Quirk("nextnonce"),
	Digest{From: "SETUP"}.Quirk("a login from SETUP on"),
	Digest{From: "PLAY"}.Quirk("a login from PLAY on"),
	{
		Name: "Basic", Group: "login", Setup: giveAccount,
		Login: func(v *Visit, r *Request) ([]string, bool) {
			given := r.Header.Get("Authorization")
			if given == "Basic "+base64.StdEncoding.EncodeToString([]byte(v.Camera.Username+":"+v.Camera.Password)) {
				return nil, false
			}
			return []string{"basic realm=IP Camera"}, given != ""
		},
	},
}
