package access

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// someUser is never root, as whose a closed socket shows.
var someUser = cmp.Or(os.Geteuid(), 54001)

// connect returns both ends. The client's belongs to someUser.
func connect(t *testing.T, listenOn string, family int, prepare func(socket int) error) (*os.File, *net.TCPConn) {
	t.Helper()
	listener, err := Listen(listenOn)
	if err != nil {
		t.Skip(err) // no IPv6
	}
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).Port
	target := map[int]unix.Sockaddr{
		unix.AF_INET:  &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}},
		unix.AF_INET6: &unix.SockaddrInet6{Port: port, Addr: netip.MustParseAddr("::ffff:127.0.0.1").As16()},
	}[family]
	if listenOn == "[::1]:0" {
		target = &unix.SockaddrInet6{Port: port, Addr: netip.IPv6Loopback().As16()}
	}
	descriptor, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if errors.Is(err, unix.EAFNOSUPPORT) {
		t.Skip(err)
	}
	must(t, err)
	client := os.NewFile(uintptr(descriptor), "client")
	t.Cleanup(func() { client.Close() })
	must(t, client.Chown(someUser, -1))
	if prepare != nil {
		if err := prepare(descriptor); err != nil {
			t.Skip(err)
		}
	}
	must(t, unix.Connect(descriptor, target))
	ours, err := listener.AcceptTCP()
	must(t, err)
	t.Cleanup(func() { ours.Close() })
	return client, ours
}

func peerOf(conn *net.TCPConn) ends {
	return endsOf(conn.RemoteAddr().(*net.TCPAddr).AddrPort(), conn.LocalAddr().(*net.TCPAddr).AddrPort())
}

func TestThePeersUserIsFoundForEveryKindOfAddress(t *testing.T) {
	for name, c := range map[string]struct {
		listen  string
		family  int
		prepare func(int) error
	}{
		"IPv4":             {"127.0.0.1:0", unix.AF_INET, nil},
		"IPv6":             {"[::1]:0", unix.AF_INET6, nil},
		"a mapped client":  {"127.0.0.1:0", unix.AF_INET6, nil},
		"a mapped server":  {":0", unix.AF_INET, nil},
		"bound to a link":  {"127.0.0.1:0", unix.AF_INET, func(s int) error { return unix.BindToDevice(s, "lo") }},
		"bound to address": {"127.0.0.1:0", unix.AF_INET, bindTo([4]byte{127, 0, 0, 9})},
	} {
		t.Run(name, func(t *testing.T) {
			_, ours := connect(t, c.listen, c.family, c.prepare)
			if uid, err := peerUser(t.Context(), ours); err != nil || int(uid) != someUser {
				t.Errorf("got %d, %v", uid, err)
			}
			if found, err := findInTable(t.Context(), peerOf(ours)); err != nil || int(found.uid) != someUser {
				t.Errorf("the table has %+v, %v", found, err)
			}
		})
	}
}

func bindTo(address [4]byte) func(int) error {
	return func(socket int) error { return unix.Bind(socket, &unix.SockaddrInet4{Addr: address}) }
}

func TestAClientThatHasOnlyStoppedSendingIsKnown(t *testing.T) {
	client, ours := connect(t, "127.0.0.1:0", unix.AF_INET, nil)
	must(t, unix.Shutdown(int(client.Fd()), unix.SHUT_WR))
	_, _ = io.ReadAll(ours)
	if uid, err := peerUser(t.Context(), ours); err != nil || int(uid) != someUser {
		t.Errorf("got %d, %v", uid, err)
	}
}

func TestAClosedSocketIsNobodys(t *testing.T) {
	for _, resets := range []int32{0, 1} {
		client, ours := connect(t, "127.0.0.1:0", unix.AF_INET, func(socket int) error {
			return unix.SetsockoptLinger(socket, unix.SOL_SOCKET, syscall.SO_LINGER, &unix.Linger{Onoff: resets})
		})
		must(t, client.Close())
		_, _ = io.ReadAll(ours)
		if err := New("nats", -1).Check(t.Context(), ours); !errors.Is(err, errNoSocket) {
			t.Errorf("got %v", err)
		}
		if found, err := findInTable(t.Context(), peerOf(ours)); err == nil {
			t.Errorf("the table has %+v", found)
		}
	}
}

func TestAListenerIsNotTakenForAPeer(t *testing.T) {
	listener, err := Listen("127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	wanted := endsOf(listener.Addr().(*net.TCPAddr).AddrPort(), netip.MustParseAddrPort("127.0.0.1:1"))
	if found, err := askNetlink(wanted); err == nil {
		t.Errorf("got %+v", found)
	}
}

func TestBorrowedGroupsDoNotCount(t *testing.T) {
	const status = "Name:\tUid: 0\nUid:\t%s\nGid:\t%s\nGroups:\t4 24 \n"
	for _, c := range []struct {
		users, groups string
		want          []string
	}{
		{"7\t7\t7\t7", "8\t8\t8\t8", []string{"4", "24", "8"}},
		{"7\t7\t7\t7", "8\t5\t5\t5", []string{"4", "24", "8"}},
		{"7\t0\t0\t0", "8\t8\t8\t8", nil},
	} {
		uid, groups := parseStatus(fmt.Sprintf(status, c.users, c.groups))
		if !slices.Equal(groups, c.want) || groups != nil && uid != 7 {
			t.Errorf("%+v: got %d and %q", c, uid, groups)
		}
	}
}

func TestAScanIsNeverOlderThanItsQuestion(t *testing.T) {
	var mutex sync.Mutex
	questions := 0
	count := func(more int) int {
		mutex.Lock()
		defer mutex.Unlock()
		questions += more
		return questions
	}
	s := newScan(func() int { return count(0) })
	var asking sync.WaitGroup
	for range 200 {
		asking.Go(func() {
			mine := count(1)
			if seen, err := s.fresh(t.Context()); err != nil || seen < mine {
				t.Errorf("question %d got the reading from %d, %v", mine, seen, err)
			}
		})
	}
	asking.Wait()
}

func FuzzWhatTheKernelSays(f *testing.F) {
	f.Add("0: 0100007F:1F90 0100007F:A000 01 00000000:00000000 00:00000000 00000000 1000 0 4711 1")
	f.Add("Uid:\t7\t7\t7\t7\nGid:\t8\nGroups:\t4\n")
	f.Add(string(encodeRequest(ends{})) + "sixteen more bytes")
	f.Fuzz(func(t *testing.T, text string) {
		if s, ok := parseSocket(text); ok && (!s.local.IsValid() || s.local.Addr().Is4In6()) {
			t.Errorf("got %+v", s)
		}
		parseStatus(text)
		decodeReply([]byte(text))
	})
}
