package main

import (
	"os"
	"testing"
)

func TestTheHeadersAreCurrent(t *testing.T) {
	t.Chdir("..")
	want, err := header()
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range headers {
		if got, err := os.ReadFile(path); string(got) != want {
			t.Errorf("%s differs from the Go constants (%v); run `make generate`", path, err)
		}
	}
}
