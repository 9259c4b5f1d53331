package main

import (
	"strings"
	"testing"
)

func TestForgetPrefixMovesNothingElse(t *testing.T) {
	const prefix = "/home/a/streamd/.deps/native"
	for old, want := range map[string]string{
		"@/ssl/cert.pem":           "/etc/ssl/cert.pem",
		"@/ssl/certs":              "/etc/ssl/certs",
		"@/etc/fonts/fonts.conf":   "/etc/fonts/fonts.conf",
		"@/ssl":                    "/nonexistent/ssl",
		"-I@/include -L@/lib -lz":  "-I/nonexistent/include -L/nonexistent/lib -lz",
		"/home/a/streamd/other.so": "/home/a/streamd/other.so",
	} {
		old = strings.ReplaceAll(old, "@", prefix)
		want += strings.Repeat("\x00", len(old)-len(want))
		library := []byte("before\x00" + old + "\x00between\x00" + old)
		if err := forgetPrefix(library, prefix); err != nil || string(library) != "before\x00"+want+"\x00between\x00"+want {
			t.Errorf("%s became %q, %v", old, library, err)
		}
	}
	if err := forgetPrefix([]byte("/a/lib\x00next"), "/a"); err == nil {
		t.Error("a path grew into the next string")
	}
}
