package gateway

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/ingest/trust"
)

const maxRequestBytes = 64 << 10

var errRequest = errors.New("not a request of FFmpeg's")

// request is the head of one. net/http would reorder and respell it, which some cameras cannot take.
type request struct {
	method, target string
	headers        []header
}

type header struct{ name, value string }

func (h header) isPrivate() bool { return !slices.Contains(publicHeaders, strings.ToLower(h.name)) }

func parseHeaders(lines string) (headers []header) {
	for _, line := range strings.FieldsFunc(lines, func(r rune) bool { return r == '\r' || r == '\n' }) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			headers = append(headers, header{strings.TrimSpace(name), strings.TrimSpace(value)})
		}
	}
	return headers
}

func readRequest(from *bufio.Reader) (*request, error) {
	var head []byte
	for !strings.HasSuffix(string(head[max(len(head)-4, 0):]), "\r\n\r\n") {
		line, err := from.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
		if head = append(head, line...); len(head) > maxRequestBytes {
			return nil, errRequest
		}
	}
	first, rest, _ := strings.Cut(string(head), "\r\n")
	first, isHTTP := strings.CutSuffix(first, " HTTP/1.1")
	method, target, hasTarget := strings.Cut(first, " ")
	if !isHTTP || !hasTarget || strings.ContainsAny(first, "\r\n") {
		return nil, errRequest
	}
	return &request{method, target, parseHeaders(rest)}, nil
}

func (r *request) isTunnel() bool { return r.method == "CONNECT" }

// split returns no authority for a request within a tunnel.
func (r *request) split() (authority, path string) {
	scheme, rest, _ := strings.Cut(r.target, "://")
	if !strings.EqualFold(scheme, "http") {
		return "", r.target
	}
	end := strings.IndexAny(rest+"/", "/?#")
	path, _, _ = strings.Cut(rest[end:], "#")
	return rest[:end], "/" + strings.TrimPrefix(path, "/")
}

func (r *request) path() string {
	_, path := r.split()
	return path
}

// server returns the one that a request to a proxy is for. FFmpeg asks for a tunnel only to speak TLS.
func (r *request) server() (trust.Server, error) {
	authority, _ := r.split()
	target := &url.URL{Scheme: "http", Host: authority}
	if r.isTunnel() {
		target = &url.URL{Scheme: "https", Host: r.target}
	}
	if target.Host == "" {
		return trust.Server{}, errRequest
	}
	return trust.ServerOf(target), nil
}

func valuesOf(headers []header, name string) (values []string) {
	for _, h := range headers {
		if strings.EqualFold(h.name, name) {
			values = append(values, h.value)
		}
	}
	return values
}

func (r *request) get(name string) string { return cmp.Or(valuesOf(r.headers, name)...) }

func (r *request) remove(name string) {
	r.headers = slices.DeleteFunc(r.headers, func(h header) bool { return strings.EqualFold(h.name, name) })
}

func (r *request) write(to io.Writer) error {
	head := r.method + " " + r.target + " HTTP/1.1\r\n"
	for _, h := range r.headers {
		head += h.name + ": " + h.value + "\r\n"
	}
	_, err := io.WriteString(to, head+"\r\n")
	return err
}

func basic(login *url.Userinfo) string {
	password, _ := login.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(login.Username()+":"+password))
}
