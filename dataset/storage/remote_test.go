package storage

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/streamd-io/streamd/test/testmedia"
)

type noCache struct{}

func (noCache) Load(*File) []byte   { return nil }
func (noCache) Store(*File, []byte) {}

func newStore() *Store { return &Store{Options: Options{Tables: noCache{}, Pause: time.Millisecond}} }

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func readAll(t testing.TB, s *Store, path string) ([]byte, error) {
	f, err := s.Stat(t.Context(), path)
	if err != nil {
		return nil, err
	}
	r := s.Open(t.Context(), f)
	defer r.Close()
	return io.ReadAll(r)
}

// cutWriter calls end in place of sending more than so many bytes.
type cutWriter struct {
	http.ResponseWriter
	left int
	end  func()
}

func (w *cutWriter) Write(data []byte) (int, error) {
	n, _ := w.ResponseWriter.Write(data[:min(len(data), w.left)])
	if w.left -= n; n == len(data) {
		return n, nil
	}
	w.ResponseWriter.(http.Flusher).Flush()
	w.end()
	return n, io.ErrShortWrite
}

// quirk answers a server's request of a number, from 1.
type quirk func(w http.ResponseWriter, r *http.Request, number int64, serve http.HandlerFunc)

func refusing(status int, body string, when func(number int64) bool) quirk {
	return func(w http.ResponseWriter, r *http.Request, number int64, serve http.HandlerFunc) {
		if when(number) {
			http.Error(w, body+r.URL.String(), status)
		} else {
			serve(w, r)
		}
	}
}

func changing(header, value string) quirk {
	return func(w http.ResponseWriter, r *http.Request, number int64, serve http.HandlerFunc) {
		if r.Header.Del(header); value != "" && number > 1 {
			r.Header.Set(header, value)
		}
		serve(w, r)
	}
}

func TestEachKindOfServerWorksOrGetsItsCause(t *testing.T) {
	data, always := noise(300_000), func(int64) bool { return true }
	for name, test := range map[string]struct {
		quirk quirk
		want  string
		kind  error
	}{
		"no ranges":      {quirk: changing("Range", "")},
		"sometimes busy": {quirk: refusing(429, "", func(n int64) bool { return n%3 > 0 })},
		"always failing": {refusing(502, "", always), "after 6 tries: the server is busy or failing (502)", ErrUnavailable},
		"missing":        {refusing(404, "", always), "no such file (404)", fs.ErrNotExist},
		"forbidden": {
			refusing(403, "<Error><Code>AccessDenied</Code></Error>", always), "(403 AccessDenied)", ErrUnavailable,
		},
		"no bucket": {
			refusing(404, "<Error><Code>NoSuchBucket</Code></Error>", always), "no such bucket", ErrUnavailable,
		},
		"another range": {changing("Range", "bytes=5-"), "another range", ErrUnavailable},
		"short ranges": {quirk: func(w http.ResponseWriter, r *http.Request, _ int64, serve http.HandlerFunc) {
			var from, to int
			_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &from, &to)
			r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", from, min(to, from+9999)))
			serve(w, r)
		}},
		"cut": {quirk: func(w http.ResponseWriter, r *http.Request, _ int64, serve http.HandlerFunc) {
			serve(&cutWriter{w, 40_000, func() {}}, r)
		}},
		"always cut": {func(w http.ResponseWriter, r *http.Request, _ int64, serve http.HandlerFunc) {
			serve(&cutWriter{w, 10, func() {}}, r)
		}, "cut short", ErrUnavailable},
		"stalls once": {quirk: func(w http.ResponseWriter, r *http.Request, number int64, serve http.HandlerFunc) {
			if number == 2 {
				w = &cutWriter{w, 1000, func() { <-r.Context().Done() }}
			}
			serve(w, r)
		}},
		"changes, and ignores If-Match": {func(w http.ResponseWriter, r *http.Request, number int64, _ http.HandlerFunc) {
			r.Header.Del("If-Match")
			w.Header().Set("ETag", strconv.Quote(fmt.Sprint(number > 2)))
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
		}, "has changed", ErrChanged},
		"changes, with no ETag": {func(w http.ResponseWriter, r *http.Request, number int64, _ http.HandlerFunc) {
			http.ServeContent(w, r, "", time.Unix(1e9+number/3, 0), bytes.NewReader(data))
		}, "has changed", ErrChanged},
		"weak ETag": {quirk: func(w http.ResponseWriter, r *http.Request, _ int64, _ http.HandlerFunc) {
			w.Header().Set("ETag", `W/"1"`)
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
		}},
		"large, with no ranges": {func(w http.ResponseWriter, _ *http.Request, _ int64, _ http.HandlerFunc) {
			w.Header().Set("Content-Length", strconv.Itoa(maxUnranged+1))
		}, "ignores Range", ErrUnavailable},
		"loop": {func(w http.ResponseWriter, r *http.Request, _ int64, _ http.HandlerFunc) {
			http.Redirect(w, r, r.URL.String(), http.StatusFound)
		}, "loop", ErrUnavailable},
		"to a file": {func(w http.ResponseWriter, r *http.Request, _ int64, _ http.HandlerFunc) {
			http.Redirect(w, r, "file:///a.mp4", http.StatusFound)
		}, "something other than http", ErrUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int64
			server, store := testmedia.NewFileServer(t, map[string][]byte{"a": data}), newStore()
			server.Answer(func(w http.ResponseWriter, r *http.Request) { test.quirk(w, r, requests.Add(1), server.Serve) })
			if name == "stalls once" {
				store.Stall = 300 * time.Millisecond
			}
			got, err := readAll(t, store, server.URL+"/a?token=hunter2")
			text := fmt.Sprint(err)
			if !errors.Is(err, test.kind) || !strings.Contains(text, test.want) || strings.Contains(text, "hunter2") {
				t.Errorf("got %v", err)
			}
			if !bytes.HasPrefix(data, got) || err == nil && len(got) < len(data) {
				t.Error("the bytes differ")
			}
		})
	}
}

func TestALoginGoesOnlyToItsOwnServer(t *testing.T) {
	data := noise(10)
	home, other := testmedia.NewFileServer(t, nil), testmedia.NewFileServer(t, map[string][]byte{"a": data})
	other.Answer(func(w http.ResponseWriter, r *http.Request) {
		if text := fmt.Sprint(r.Header); strings.Contains(text, "Authorization") || strings.Contains(text, "hunter") {
			t.Errorf("the other server gets %s", text)
		}
		other.Serve(w, r)
	})
	home.Answer(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		isSigned := strings.Contains(r.Header.Get("Authorization"), "/eu-west-9/s3/")
		if password == "hunter2" || isSigned && r.Header.Get("X-Amz-Security-Token") == "hunter3" {
			http.Redirect(w, r, other.URL+"/a", http.StatusTemporaryRedirect)
			return
		}
		w.Header().Set("X-Amz-Bucket-Region", "eu-west-9")
		w.Header().Set("WWW-Authenticate", `Basic realm="r"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	for name, value := range map[string]string{
		"ENDPOINT_URL_S3": home.URL, "ACCESS_KEY_ID": "id", "SECRET_ACCESS_KEY": "hunter2\n", "SESSION_TOKEN": "hunter3",
	} {
		t.Setenv("AWS_"+name, value)
	}
	store := newStore()
	store.S3 = S3{}.WithEnvironment()
	for _, path := range []string{strings.Replace(home.URL, "//", "//me:hunter2@", 1) + "/a?k=hunter4", "s3://b/a"} {
		if got, err := readAll(t, store, path); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%s: %v", path, err)
		}
	}
	if own := (S3{AccessKeyID: "a", SecretAccessKey: "b"}).WithEnvironment(); own.SessionToken != "" {
		t.Error("the environment's token goes with the config's keys")
	}
}

func TestCertificatesAreChecked(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(testmedia.NewFileServer(t, map[string][]byte{"a": {1}}).Serve))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	_, err := readAll(t, newStore(), server.URL+"/a")
	if !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "certificate is not trusted") {
		t.Errorf("got %v", err)
	}
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	t.Setenv("SSL_CERT_FILE", testmedia.WriteFile(t, "ca.pem", authority))
	if _, err := readAll(t, newStore(), server.URL+"/a"); err != nil {
		t.Error(err)
	}
}

func TestWhereAnObjectIsOnAWS(t *testing.T) {
	for path, want := range map[string]string{
		"s3://videos/a b+c?.mp4": "https://videos.s3.us-east-1.amazonaws.com/a%20b%2Bc%3F.mp4",
		"s3://my.videos/é/%41":   "https://s3.us-east-1.amazonaws.com/my.videos/%C3%A9/%2541",
	} {
		if got, err := newStore().urlOf(&request{path: path}); err != nil || got.String() != want {
			t.Errorf("%s: got %v, %v", path, got, err)
		}
	}
}

func TestAKeyOutlastsASignatureButNotAnotherQuery(t *testing.T) {
	const url = "https://host/get?id=1"
	if keyOf(url+"&X-Amz-Signature=a&X-Amz-Date=1") != keyOf(url+"&sig=b") || keyOf(url) == keyOf(url+"2") {
		t.Error(keyOf(url))
	}
}

func TestAnyReadsGiveTheFilesBytes(t *testing.T) {
	data, random := noise(3<<20), rand.New(rand.NewPCG(1, 2))
	store := newStore()
	f, err := store.Stat(t.Context(), testmedia.NewFileServer(t, map[string][]byte{"a": data}).URL+"/a")
	for round := 0; round < 5 && err == nil; round++ {
		r := store.Open(t.Context(), f)
		for step := range 30 {
			offset, got := random.Int64N(int64(len(data))), make([]byte, 1<<random.IntN(19))
			r.Expect(t.Context(), [][2]int64{{offset + random.Int64N(99_000), offset + random.Int64N(99_000)}})
			n, _ := r.ReadAt(got, offset)
			if !bytes.Equal(got[:n], data[offset:min(int(offset)+len(got), len(data))]) {
				t.Fatalf("%d bytes at %d differ: %v", len(got), offset, r.Err())
			}
			if step == 2 {
				r.Opened()
			}
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}

func FuzzNames(f *testing.F) {
	for _, seed := range []string{"https://u:p@h/a.tar/b?c#d", "s3://b/k.tar", "http://u:p/@h", "a/b.TAR/", "S3://"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		Folders(Join(text, "a"))
		_, _ = newStore().urlOf(&request{path: "s3://" + text})
		if !IsWeb(text) {
			return
		}
		_, _ = newStore().urlOf(&request{path: text})
		shown, err := url.Parse(Public(text))
		if err == nil && (shown.User != nil || shown.RawQuery != "") {
			t.Errorf("%q is shown as %q", text, shown)
		}
	})
}
