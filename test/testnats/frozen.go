package testnats

import (
	"bufio"
	"fmt"
	"net"
	"strings"
)

// FreezeSubscriber subscribes to a subject and then reads nothing more, until it is killed or the test ends.
func FreezeSubscriber(t Scope, address, subject string) (kill func()) {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	kill = func() { _ = conn.Close() }
	t.Cleanup(kill)
	fmt.Fprintf(conn, "CONNECT {\"verbose\":false,\"headers\":true}\r\nPING\r\n")
	for lines, line := bufio.NewReader(conn), ""; !strings.HasPrefix(line, "PONG"); {
		if line, err = lines.ReadString('\n'); err != nil {
			t.Fatal(err)
		}
	}
	fmt.Fprintf(conn, "SUB %s 1\r\nPING\r\n", subject)
	if _, err := conn.Read(make([]byte, 1)); err != nil { // whatever comes, comes after the subscription
		t.Fatal(err)
	}
	return kill
}
