package gateway_test

import (
	"strings"
	"testing"

	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestAURLWithOnlyAPortIsOnThisHost(t *testing.T) {
	camera := serve(t, nil, newLibrary(t))
	wantAll(t, Options{Source: strings.Replace(camera.URL, "127.0.0.1", "", 1) + "/n.mp4"})
}
