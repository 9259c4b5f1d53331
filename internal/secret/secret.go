// Package secret removes passwords and tokens from the text that leaves the process.
package secret

import (
	"regexp"
	"slices"
	"strings"
)

// Mask stands in the place of a secret.
const Mask = "***"

const (
	// Hiding shorter words would make any text unreadable.
	shortest = 4
	scheme   = `[A-Za-z][A-Za-z0-9+.-]+://`
)

var (
	// The first group also takes the bare hosts that open a list, such as that of NATS servers.
	anyURL = regexp.MustCompile(`(` + scheme + `(?:[\w.-]+(?::\d+)?,` + scheme + `)*)([^\s"]+)`)
	// An @ beyond the host may end a login or lie in a token, so neither side of it is safe.
	lateAt    = regexp.MustCompile(`.*[/?#].*@.*`)
	login     = regexp.MustCompile(`.*@`)
	pastHost  = regexp.MustCompile(`[/?#=].*[^':,.]`)
	wordBreak = regexp.MustCompile(`[\s/?&=;:@,\\']+`)
	// A bucket's key opens nothing without a login.
	plainObject = regexp.MustCompile(`^s3://[a-z0-9.-]+/[^@?]*$`)
	// The second group is a host: of a URL, or in the error of a resolver.
	anyHost = regexp.MustCompile(`(` + scheme + `(?:\*\*\*@)?|: lookup )([^\s/?#"',;)]*[^\s/?#"',;):.])`)
)

// Hide leaves of each URL in a text only its scheme and host, since paths hold tokens too. Those of s3:// do not.
// It also removes the known secrets and each of their words, which a library or a server may quote alone.
func Hide(text string, known ...string) string {
	text = anyURL.ReplaceAllStringFunc(text, hideURL)
	text = anyHost.ReplaceAllStringFunc(text, hideHost)
	var words []string
	for _, secret := range known {
		words = append(words, secret)
		words = append(words, wordBreak.Split(secret, -1)...)
	}
	slices.SortFunc(words, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, word := range words {
		if len(word) >= shortest {
			pairs = append(pairs, word, Mask)
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func hideURL(url string) string {
	if plainObject.MatchString(url) {
		return url
	}
	groups := anyURL.FindStringSubmatch(url)
	rest := lateAt.ReplaceAllString(groups[2], Mask)
	rest = login.ReplaceAllString(rest, Mask+"@")
	return groups[1] + pastHost.ReplaceAllString(rest, "/"+Mask)
}

func hideHost(text string) string {
	groups := anyHost.FindStringSubmatch(text)
	return groups[1] + Address(groups[2])
}
