package testmedia

import (
	"archive/tar"
	"bytes"
	"fmt"
	"hash/crc32"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Tar returns an archive of files, in the order of their names.
func Tar(t testing.TB, format tar.Format, files map[string][]byte) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		check(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(files[name])), Mode: 0o600, Format: format}))
		_, err := w.Write(files[name])
		check(t, err)
	}
	check(t, w.Close())
	return archive.Bytes()
}

// FileServer serves files by ranges, and lists them as S3 does, two to a page. A path's first part is its bucket.
type FileServer struct {
	*httptest.Server

	mutex           sync.Mutex
	files           map[string][]byte
	quirk           http.HandlerFunc
	requests, bytes int
}

// NewFileServer takes files by their paths, with no slash in front.
func NewFileServer(t testing.TB, files map[string][]byte) *FileServer {
	s := &FileServer{files: maps.Clone(files)}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mutex.Lock()
		s.requests++
		quirk := s.quirk
		s.mutex.Unlock()
		if quirk == nil {
			quirk = s.Serve
		}
		quirk(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

// Put adds or replaces a file.
func (s *FileServer) Put(path string, data []byte) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.files[path] = data
}

// Answer has a function answer in place of Serve, or with nil ends that.
func (s *FileServer) Answer(quirk http.HandlerFunc) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.quirk = quirk
}

// Count returns how many requests have come, and how many bytes of files have gone, since the last call.
func (s *FileServer) Count() (requests, bytes int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	requests, bytes, s.requests, s.bytes = s.requests, s.bytes, 0, 0
	return requests, bytes
}

type countingWriter struct {
	http.ResponseWriter
	server *FileServer
}

func (w countingWriter) Write(data []byte) (int, error) {
	w.server.mutex.Lock()
	w.server.bytes += len(data)
	w.server.mutex.Unlock()
	return w.ResponseWriter.Write(data)
}

func etagOf(data []byte) string { return fmt.Sprintf(`"%x"`, crc32.ChecksumIEEE(data)) }

// Serve answers as a sound server does.
func (s *FileServer) Serve(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	files := maps.Clone(s.files)
	s.mutex.Unlock()
	switch data, exists := files[r.URL.Path[1:]]; {
	case r.URL.Query().Has("list-type"):
		list(w, r, files)
	case !exists:
		http.NotFound(w, r)
	default:
		w.Header().Set("ETag", etagOf(data))
		http.ServeContent(countingWriter{w, s}, r, "", time.Time{}, bytes.NewReader(data))
	}
}

func list(w http.ResponseWriter, r *http.Request, files map[string][]byte) {
	const pageSize = 2
	query, listed := r.URL.Query(), 0
	fmt.Fprint(w, "<ListBucketResult><EncodingType>url</EncodingType>")
	for _, path := range slices.Sorted(maps.Keys(files)) {
		key, isInBucket := strings.CutPrefix(path, r.URL.Path[1:])
		rest, matches := strings.CutPrefix(key, query.Get("prefix"))
		isBelow := query.Has("delimiter") && strings.Contains(rest, "/")
		if !isInBucket || !matches || isBelow || key < query.Get("continuation-token") {
			continue
		}
		if listed++; listed > pageSize {
			fmt.Fprintf(w, "<IsTruncated>true</IsTruncated><NextContinuationToken>%s</NextContinuationToken>", key)
			break
		}
		const object = "<Contents><Key>%s</Key><Size>%d</Size><ETag>%s</ETag></Contents>"
		fmt.Fprintf(w, object, url.QueryEscape(key), len(files[path]), etagOf(files[path]))
	}
	fmt.Fprint(w, "</ListBucketResult>")
}
