package test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// account is who a process runs as.
type account struct {
	UID, GID int
	Groups   []int
}

type relayOrder struct {
	account
	Target string
}

// as returns a URL through which any client reaches a server as another user. A process of that user relays.
func as(t *testing.T, who account, url string) string {
	t.Helper()
	needRoot(t)
	scheme, target, _ := strings.Cut(url, "://")
	order, err := json.Marshal(relayOrder{who, target})
	must(t, err)
	command := exec.Command(os.Args[0])
	command.Env = append(os.Environ(), "STREAMD_TEST_RELAY="+string(order))
	return scheme + "://" + launch(t, command).await(`relaying from (\S+)\n`)
}

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root can start processes of other users")
	}
}

// relay changes its user itself, since that user may be unable to read the test's program.
func relay(orderText string) error {
	var order relayOrder
	if err := json.Unmarshal([]byte(orderText), &order); err != nil {
		return err
	}
	if err := cmp.Or(syscall.Setgroups(order.Groups), syscall.Setgid(order.GID), syscall.Setuid(order.UID)); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stdout, "relaying from", listener.Addr())
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	for {
		client, err := listener.Accept()
		if err != nil {
			return err
		}
		server, err := net.Dial("tcp", order.Target)
		if err != nil {
			return err
		}
		go pass(client, server)
		go pass(server, client)
	}
}
