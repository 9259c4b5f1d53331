package secret

import (
	"regexp"
	"strings"
	"unicode"
)

// maxForeign is the most characters that are shown of another program's message.
const maxForeign = 500

// credential finds the values in token=…, "api_key": "…" and Bearer ….
var credential = regexp.MustCompile(`(?i)((?:password|passwd|secret|token|api[ _-]?key|access[ _-]?key)\w*` +
	`\\?["']?\s*[=:]\s*|\b(?:bearer|authorization: basic)\s+)(?:\\?"[^"]*"|\\?'[^']*'|[^\s,;&)'"]+)`)

// Foreign makes another program's message fit to show: one bounded line of plain text, without the known secrets,
// the secret parts of URLs, or the values of what is named like a credential.
func Foreign(message string, known ...string) string {
	isBreak := func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }
	line := strings.Join(strings.FieldsFunc(strings.ToValidUTF8(message, "?"), isBreak), " ")
	letters := []rune(credential.ReplaceAllString(Hide(line, known...), "${1}"+Mask))
	if len(letters) > maxForeign {
		letters = append(letters[:maxForeign-1], '…')
	}
	return string(letters)
}
