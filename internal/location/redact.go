package location

import "regexp"

const hidden = "***"

var (
	anyURL   = regexp.MustCompile(`[A-Za-z][A-Za-z0-9+.-]+://[^\s"]+`)
	userInfo = regexp.MustCompile(`://.*@`)
	// An @ after the start of the parameters may end a password or lie in one, so neither side of it is safe.
	ambiguous = regexp.MustCompile(`://[^/?]*(\?|/.*[?=]).*@.*`)
	// Some cameras take their password in the path, as /user=admin&password=secret.
	parameters = regexp.MustCompile(`([?=]).*[^':,.]|([?=]).`)
)

// Redact hides the credentials and parameters of every URL in a text.
func Redact(text string) string {
	return anyURL.ReplaceAllStringFunc(text, func(url string) string {
		url = ambiguous.ReplaceAllString(url, "://"+hidden)
		return parameters.ReplaceAllString(userInfo.ReplaceAllString(url, "://"+hidden+"@"), "${1}${2}"+hidden)
	})
}
