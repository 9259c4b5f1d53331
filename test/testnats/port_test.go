package testnats

import (
	"errors"
	"fmt"
	"net"
	"syscall"
	"testing"
)

func TestAFreePortIsGivenOnceAndServesAgainAndAgain(t *testing.T) {
	given := map[int]bool{}
	for range 500 { // of 20,000, so ports that were not kept would repeat
		port := FreePort(t)
		if given[port] {
			t.Fatalf("port %d was given twice", port)
		}
		given[port] = true
	}
	address := fmt.Sprint("127.0.0.1:", FreePort(t))
	for range 2 {
		if _, err := net.Dial("tcp", address); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Fatalf("with no server, connecting gave %v", err)
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		_ = listener.Close()
	}
}
