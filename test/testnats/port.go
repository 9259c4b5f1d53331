package testnats

import (
	"math/rand/v2"
	"syscall"
)

// FreePort returns a port on which nothing listens, and keeps it for this test's servers until the test ends.
// It lies below the ports that the system gives to whoever asks for any, so it is safe for UDP too.
func FreePort(t Scope) int {
	t.Helper()
	const first, count = 10000, 20000
	syscall.ForkLock.RLock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	syscall.CloseOnExec(socket)
	syscall.ForkLock.RUnlock()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Close(socket) })
	for range count {
		address := &syscall.SockaddrInet4{Port: first + rand.IntN(count), Addr: [4]byte{127, 0, 0, 1}}
		err = syscall.Bind(socket, address)
		if err != nil {
			continue
		}
		// Servers set this before they bind, and so may share the port. Another call of FreePort may not.
		if err := syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
			t.Fatal(err)
		}
		return address.Port
	}
	t.Fatal(err)
	return 0
}
