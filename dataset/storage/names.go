package storage

import (
	"errors"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/internal/secret"
)

var (
	anyURL     = regexp.MustCompile(`(?i)^(https?|s3)://`)
	bucketName = regexp.MustCompile(`^[\w.-]{1,255}$`)
	webURL     = regexp.MustCompile(`(?s)^([^:]*://)(?:[^/?#]*@)?([^?#]*)(.*)$`) // scheme, host and path, the rest
	// A compressed archive is known too, so that it is refused by name.
	archiveName = regexp.MustCompile(`(?i)[^/]\.(tar|tgz|tar\.(gz|bz2|xz|zst))(/|$)`)
)

// IsURL reports whether a text begins with http://, https:// or s3://.
func IsURL(text string) bool { return anyURL.MatchString(text) }

func isS3(text string) bool { return len(text) >= 5 && strings.EqualFold(text[:5], "s3://") }

// IsWeb reports whether a text begins with http:// or https://.
func IsWeb(text string) bool { return IsURL(text) && !isS3(text) }

// splitS3 takes a key as it is written, as the AWS tools do: neither % nor ? means anything in it.
func splitS3(text string) (bucket, key string) {
	bucket, key, _ = strings.Cut(text[len("s3://"):], "/")
	return bucket, key
}

// CheckURL returns why a URL cannot be used, in words that follow its name and never repeat it.
func CheckURL(text string) error {
	if isS3(text) {
		if bucket, _ := splitS3(text); !bucketName.MatchString(bucket) {
			return errors.New("is not s3://BUCKET/KEY; the endpoint and the keys go under s3, or in the environment")
		}
		return nil
	}
	if _, err := location.Parse(text); err != nil {
		return errors.New("is not a valid URL; a port is a number, and / ? # % @ in a login or % @ in a path " +
			"are written %2F %3F %23 %25 %40")
	}
	return nil
}

// Public returns a URL without its login and its query, and any other text as it is.
func Public(text string) string {
	switch {
	case !IsURL(text):
		return text
	case CheckURL(text) != nil:
		return anyURL.FindString(text) + secret.Mask
	case isS3(text):
		return text
	default:
		return webURL.ReplaceAllString(text, "$1$2")
	}
}

// CutQuery returns a web URL up to the end of its path, and what follows. Any other text has nothing that follows.
func CutQuery(text string) (before, query string) {
	if at := strings.IndexAny(text, "?#"); at >= 0 && IsWeb(text) {
		return text[:at], text[at:]
	}
	return text, ""
}

// Join returns where a name lies in a folder or an archive, which may be at a URL. That keeps its query.
func Join(root, name string) string {
	if IsURL(name) {
		return name
	}
	root, query := CutQuery(root)
	name = strings.TrimPrefix(path.Clean("/"+name), "/")
	if IsWeb(root) {
		name = strings.ReplaceAll((&url.URL{Path: name}).EscapedPath(), "@", "%40")
	}
	return strings.TrimSuffix(root, "/") + "/" + name + query
}

// pathStart returns where a URL's path begins, or 0 for any other text.
func pathStart(text string) int {
	scheme := len(anyURL.FindString(text))
	if scheme == 0 {
		return 0
	}
	host, _, _ := strings.Cut(text[scheme:], "/")
	return scheme + len(host)
}

// CutArchive splits a path or a pattern after its first part that is named as an archive and is no local folder.
// The archive keeps a URL's query, and the member is as it was written.
func CutArchive(text string) (archive, member string, found bool) {
	if !strings.Contains(text, ".t") && !strings.Contains(text, ".T") { // it is asked of every video
		return "", "", false
	}
	text, query := CutQuery(text)
	start := pathStart(text)
	for _, match := range archiveName.FindAllStringIndex(text[start:], -1) {
		archive, member = strings.TrimSuffix(text[:start+match[1]], "/"), text[start+match[1]:]
		if start > 0 || !isFolder(archive) {
			return archive + query, member, true
		}
	}
	return "", "", false
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// IsPlain reports whether a path is one that the system can open.
func IsPlain(name string) bool {
	_, _, isInArchive := CutArchive(name)
	return !IsURL(name) && !isInArchive
}

// unescape undoes what a web URL has done to a part of its path.
func unescape(text, part string) string {
	if plain, err := url.PathUnescape(part); err == nil && IsWeb(text) {
		return plain
	}
	return part
}

// Folders returns those that a file lies in, outermost first. A member has only those within its archive.
func Folders(name string) []string {
	_, inner, isMember := CutArchive(name)
	if !isMember {
		inner, _ = CutQuery(name)
		inner = inner[pathStart(inner):]
	}
	return strings.FieldsFunc(path.Dir("/"+unescape(name, inner)), func(c rune) bool { return c == '/' })
}
