package storage

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const (
	// maxUnranged is the largest file that is taken from a server that sends all of it each time.
	maxUnranged = 64 << 20
	// stepBytes must come before the server counts as stalled, so that no trickle lasts for ever.
	stepBytes = 16 << 10
)

var (
	errNoRanges = unavailablef("the server ignores Range, and the file is over the limit of %d MiB for that; "+
		"use a server that sends ranges", maxUnranged>>20)
	errNoSize = unavailablef("the server does not say how large the file is; use one that sends ranges")
	// signature matches the parameters that S3, CloudFront, Google and Azure sign a URL with.
	signature = regexp.MustCompile(`(?i)^(x-amz-.*|x-goog-.*|awsaccesskeyid|googleaccessid|signature|expires|policy|` +
		`key-pair-id|sig|se|st|sp|spr|sv|sr|ss|srt|si|sip|sk[a-z]+)=`)
)

// keyOf is the same for a URL that is signed anew. The rest of a query may choose the file, and may be a secret too.
func keyOf(path string) string {
	_, query := CutQuery(path)
	parameters := strings.FieldsFunc(query, func(c rune) bool { return c == '?' || c == '&' })
	parameters = slices.DeleteFunc(parameters, signature.MatchString)
	if len(parameters) == 0 {
		return Public(path)
	}
	return fmt.Sprintf("%s %x", Public(path), sha256.Sum256([]byte(strings.Join(parameters, "&"))))
}

func (s *Store) remoteFile(o *object) *File {
	f := &File{Key: keyOf(o.path), whole: o, size: o.size}
	if isS3(o.path) {
		f.Key += " at " + Public(s.S3.Endpoint)
	}
	switch {
	case o.etag != "":
		f.Stamp = fmt.Sprintf("%d %q", o.size, o.etag)
	case o.modified != 0:
		f.Stamp = fmt.Sprint(o.size, o.modified)
	default: // nothing would tell that it has changed between two starts
		f.Stamp = rand.Text()
	}
	return f
}

// statRemote asks for one byte where HEAD fails, as it does for a presigned URL. That also brings S3's reason.
func (s *Store) statRemote(ctx context.Context, path string) (*File, error) {
	_, query := CutQuery(path)
	var found *object
	err := s.retry(ctx, func(ctx context.Context, _ func()) (err error) {
		if query == "" {
			if found, err = s.describe(ctx, request{method: http.MethodHead, path: path}); err == nil {
				return nil
			}
		}
		found, err = s.describe(ctx, request{method: http.MethodGet, path: path, header: rangeOf(0, 1)})
		return err
	})
	if errors.Is(err, ErrChanged) { // it lacks even the first byte
		return nil, errors.New("the file is empty")
	}
	if err != nil {
		return nil, err
	}
	return s.remoteFile(found), nil
}

func (s *Store) describe(ctx context.Context, r request) (*object, error) {
	answer, err := s.send(ctx, r)
	if err != nil {
		return nil, err
	}
	defer finish(answer)
	o, _ := objectOf(answer)
	o.path = r.path
	if o.size < 0 || o.size == 0 && r.method == http.MethodHead {
		return nil, errNoSize
	}
	return o, nil
}

func rangeOf(from, to int64) http.Header {
	return http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", from, to-1)}}
}

// objectOf returns what an answer says of the whole file, with a size of -1 for none, and where its body begins.
func objectOf(answer *http.Response) (o *object, from int64) {
	o = &object{size: answer.ContentLength, etag: quoted(answer.Header.Get("ETag"))}
	if modified, err := http.ParseTime(answer.Header.Get("Last-Modified")); err == nil {
		o.modified = modified.Unix()
	}
	if answer.StatusCode == http.StatusPartialContent {
		_, err := fmt.Sscanf(answer.Header.Get("Content-Range"), "bytes %d-%d/%d", &from, new(int64), &o.size)
		if err != nil || from < 0 {
			o.size = -1
		}
	}
	return o, from
}

// quoted spells an ETag as HTTP does, which some servers do in their answers and not in their lists.
func quoted(etag string) string {
	if etag == "" || strings.HasSuffix(etag, `"`) {
		return etag
	}
	return `"` + etag + `"`
}

// differs goes by the answer too, since many servers ignore If-Match.
func (o *object) differs(now *object) bool {
	if o.etag != "" && now.etag != "" {
		return o.size != now.size || o.etag != now.etag
	}
	return o.size != now.size || o.modified != now.modified && o.modified != 0 && now.modified != 0
}

// fetch fills data from an offset of the version that was found. A try goes on where the last one broke off.
func (s *Store) fetch(ctx context.Context, o *object, data []byte, offset int64) error {
	return s.retry(ctx, func(ctx context.Context, progress func()) error {
		for len(data) > 0 { // a server may send less than it is asked for
			n, err := s.fetchSome(ctx, o, data, offset, progress)
			data, offset = data[n:], offset+int64(n)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) fetchSome(ctx context.Context, o *object, data []byte, offset int64, progress func()) (int, error) {
	header := rangeOf(offset, offset+int64(len(data)))
	if strings.HasPrefix(o.etag, `"`) { // a weak one never matches
		header.Set("If-Match", o.etag)
	}
	answer, err := s.send(ctx, request{method: http.MethodGet, path: o.path, header: header})
	if err != nil {
		return 0, err
	}
	defer finish(answer)
	now, at := objectOf(answer)
	switch encoding := answer.Header.Get("Content-Encoding"); {
	case slices.Contains([]string{"gzip", "br", "deflate", "zstd"}, encoding):
		return 0, unavailablef("the server compresses the file with %s; have it sent as it is", encoding)
	case now.size < 0:
		return 0, errNoSize
	case o.differs(now):
		return 0, ErrChanged
	case at > offset:
		return 0, unavailablef("the server sends another range than it is asked for")
	case answer.StatusCode == http.StatusOK && o.size > maxUnranged:
		return 0, errNoRanges
	case answer.StatusCode == http.StatusOK:
		o.isUnranged.Store(true)
	}
	for ; at < offset && err == nil; at += stepBytes {
		_, err = io.CopyN(io.Discard, answer.Body, min(stepBytes, offset-at))
		progress()
	}
	filled := 0
	for filled < len(data) && err == nil {
		var n int
		n, err = io.ReadFull(answer.Body, data[filled:min(filled+stepBytes, len(data))])
		if filled += n; n == stepBytes {
			progress()
		}
	}
	s.counters.readBytes.Add(int64(filled))
	if err != nil && (filled == 0 || int64(filled) != answer.ContentLength) {
		return filled, ofNetwork(err)
	}
	return filled, nil
}
