package gateway_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func wantRefused(t *testing.T, options Options, want error) {
	t.Helper()
	if _, err := Read(t, options, -1); !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", options.Source, err, want)
	}
}

func TestEveryWayToAServerChecksItsCertificate(t *testing.T) {
	library := newLibrary(t)
	good, misnamed := testmedia.NewCertificate(t), testmedia.NewCertificate(t, forAnotherName)
	trustOnly(t, good, misnamed)
	for certificate, want := range map[*testmedia.Certificate]error{
		good: nil, misnamed: failure.ErrCertificateName, testmedia.NewCertificate(t): failure.ErrCertificate,
	} {
		other := serve(t, certificate, library)
		first := serve(t, nil, library.leadingTo(t, other.URL))
		local := string(library) + "/segments.m3u8"
		answer, err := http.Get(first.URL + "/segments.m3u8")
		Must(t, err)
		text, _ := io.ReadAll(answer.Body)
		Must(t, errors.Join(answer.Body.Close(), os.WriteFile(local, text, 0o600)))
		sources := []Options{
			{Source: other.URL + "/n.mp4"},
			{Source: local, FFmpeg: map[string]string{"protocol_whitelist": "file,https,tls,tcp"}},
		}
		for _, way := range ways {
			sources = append(sources, Options{Source: first.URL + way})
		}
		for _, options := range sources {
			if want == nil {
				wantAll(t, options)
			} else {
				wantRefused(t, options, want)
			}
		}
		if want != nil && other.heard() != "" {
			t.Errorf("a server that is not trusted got\n%s", other.heard())
		}
		if errors.Is(want, failure.ErrCertificate) {
			wantAll(t, Options{Source: first.URL + "/segments.mpd", SkipTLSVerify: true})
			wantAll(t, Options{Source: other.URL + "/n.mp4", FFmpeg: map[string]string{"tls_verify": "0"}})
		}
	}
}

func TestWhatFFmpegOpensWithoutOurOptionsIsCheckedToo(t *testing.T) {
	library := newLibrary(t)
	good := testmedia.NewCertificate(t)
	trustOnly(t, good)
	Must(t, os.WriteFile(string(library)+"/list", []byte("ffconcat version 1.0\nfile moved.mp4\n"), 0o600))
	for _, certificate := range []*testmedia.Certificate{good, testmedia.NewCertificate(t)} {
		other, routes := serve(t, certificate, library), http.NewServeMux()
		routes.Handle("/", library)
		routes.Handle("/moved.mp4", http.RedirectHandler(other.URL+"/n.mp4", http.StatusFound))
		graph := "lavfi:movie='" + strings.ReplaceAll(other.URL, ":", `\:`) + "/n.mp4'"
		for _, source := range []string{serve(t, nil, routes).URL + "/list", graph} {
			if frames, err := Read(t, Options{Source: source}, 1); (len(frames) > 0) != (certificate == good) {
				t.Errorf("%s gives %d frames, and %v", source, len(frames), err)
			}
		}
	}
}

func TestBothRTSPClientsCheckTheAddress(t *testing.T) {
	good, misnamed := testmedia.NewCertificate(t), testmedia.NewCertificate(t, forAnotherName)
	trustOnly(t, good, misnamed)
	footage := testmedia.Footage{}.Film(t)
	sound := (&testmedia.Camera{Footage: footage, TLS: good}).Start(t)
	impostor := (&testmedia.Camera{Footage: footage, TLS: misnamed}).Start(t)
	for _, client := range []string{"streamd", "ffmpeg"} {
		wantPicture(t, sound, Options{Source: sound.URL, RTSPClient: client})
		// At once, since FFmpeg's connections to one address are told apart only by when they come.
		strict := View(t, Options{Source: impostor.URL, RTSPClient: client})
		wantPicture(t, impostor, Options{Source: impostor.URL, RTSPClient: client, SkipTLSVerify: true})
		strict.WantFailure(failure.Certificate, "another name")
	}
}

func TestBothRTSPClientsTakeTheOptionsForCertificates(t *testing.T) {
	misnamed := testmedia.NewCertificate(t, forAnotherName)
	camera := (&testmedia.Camera{Footage: testmedia.Footage{}.Film(t), TLS: misnamed}).Start(t)
	for _, client := range []string{"streamd", "ffmpeg"} {
		options := Options{Source: camera.URL, RTSPClient: client, FFmpeg: map[string]string{"ca_file": misnamed.File}}
		View(t, options).WantFailure(failure.Certificate, "another name")
		options.FFmpeg = map[string]string{"ca_file": misnamed.File, "verifyhost": "camera.test"}
		wantPicture(t, camera, options)
	}
}

func wantPicture(t *testing.T, camera *testmedia.Camera, options Options) {
	t.Helper()
	next := 0
	View(t, options).Join(func() {
		camera.Send(next, next+9)
		next += 10
	})
}

func TestOtherProtocolsOverTLSCheckTheAddress(t *testing.T) {
	good, misnamed := testmedia.NewCertificate(t), testmedia.NewCertificate(t, forAnotherName)
	trustOnly(t, good, misnamed)
	for _, certificate := range []*testmedia.Certificate{good, misnamed} {
		for _, scheme := range []string{"rtmps", "rtmpts", "tls", "gophers"} {
			listener, err := tls.Listen("tcp", "127.0.0.1:0", configOf(t, certificate))
			Must(t, err)
			agreed := make(chan bool, 1)
			go func() {
				conn, err := listener.Accept()
				_ = listener.Close()
				agreed <- err == nil && conn.(*tls.Conn).Handshake() == nil
				if err == nil {
					_ = conn.Close()
				}
			}()
			_, err = Read(t, Options{Source: scheme + "://" + listener.Addr().String() + "/5/key"}, 1)
			_ = listener.Close()
			if isGood := certificate == good; <-agreed != isGood || errors.Is(err, failure.ErrCertificateName) == isGood {
				t.Errorf("%s with a good certificate (%t): %v", scheme, isGood, err)
			}
		}
	}
	View(t, Options{Source: "dtls://127.0.0.1:1"}).WantFailure(failure.Certificate, "cannot be checked")
}

func TestCertificatesAsCamerasHaveThem(t *testing.T) {
	library := newLibrary(t)
	byCommonName := func(c *x509.Certificate) { c.Subject.CommonName = "127.0.0.1" }
	expired := testmedia.NewCertificate(t, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) })
	old := testmedia.NewCertificate(t, func(c *x509.Certificate) { c.IPAddresses = nil }, byCommonName)
	misnamed := testmedia.NewCertificate(t, forAnotherName, byCommonName)
	trustOnly(t, expired, old)
	wantRefused(t, Options{Source: serve(t, expired, library).URL + "/n.mp4"}, failure.ErrCertificateDate)
	wantAll(t, Options{Source: serve(t, old, library).URL + "/n.mp4"})

	options := Options{Source: serve(t, misnamed, library).URL + "/n.mpd"}
	options.FFmpeg = map[string]string{"ca_file": misnamed.File}
	wantRefused(t, options, failure.ErrCertificateName)
	options.FFmpeg["verifyhost"] = "camera.test"
	wantAll(t, options)
	options.FFmpeg["ca_file"] += ".gone"
	View(t, options).WantFailure(failure.BadOption, "ca_file: no such file")

	plain := serve(t, nil, library)
	View(t, Options{Source: "https://" + plain.Listener.Addr().String()}).WantFailure(failure.Refused, "not speak TLS")
}

func TestOurCertificateGoesOnlyToItsServer(t *testing.T) {
	library, certificate, ours := newLibrary(t), testmedia.NewCertificate(t), testmedia.NewCertificate(t)
	trustOnly(t, certificate)
	demanding := func(config *tls.Config) { config.ClientAuth = tls.RequireAnyClientCert }
	other := serve(t, certificate, library, demanding)
	own := serve(t, certificate, library.leadingTo(t, other.URL), demanding)
	login := map[string]string{"cert_file": ours.File, "key_file": ours.KeyFile}
	wantAll(t, Options{Source: own.URL + "/n.mpd", FFmpeg: login})
	View(t, Options{Source: own.URL + "/segments.mpd", FFmpeg: login}).WantFailure(failure.Refused, "certificate")
}

func TestTheUsersProxyIsUsed(t *testing.T) {
	library, certificate := newLibrary(t), testmedia.NewCertificate(t, forAnotherName)
	trustOnly(t, certificate)
	secure := serve(t, certificate, library)
	proxy := serve(t, nil, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic bWU6cHc=" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		if r.Method != http.MethodConnect {
			library.ServeHTTP(w, r)
			return
		}
		near, _, _ := w.(http.Hijacker).Hijack()
		far, _ := net.Dial("tcp", secure.Listener.Addr().String())
		defer far.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far); _ = near.Close() }()
		_, _ = io.Copy(far, near)
	}))
	address := proxy.Listener.Addr().String()
	through := map[string]string{"http_proxy": "http://me:pw@" + address}
	wantAll(t, Options{Source: "http://camera.test/n.m3u8", FFmpeg: through})
	wantAll(t, Options{Source: "https://camera.test/n.mpd", FFmpeg: through})
	wantRefused(t, Options{Source: "https://other.test/n.mpd", FFmpeg: through}, failure.ErrCertificateName)
	through["http_proxy"] = "http://" + address
	View(t, Options{Source: "https://camera.test/n.mp4", FFmpeg: through}).WantFailure(failure.Unreachable, "proxy")
	if strings.Contains(secure.heard(), "Proxy-") {
		t.Errorf("the server got\n%s", secure.heard())
	}
}
