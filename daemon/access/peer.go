package access

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"
)

var (
	errNoSocket         = errors.New("the client has closed its socket, or is not on this host")
	errOutsideNamespace = errors.New("the client runs outside the user namespace of streamd")
)

// Listen leaves out Multipath TCP, so that a connection has one socket at its other end.
func Listen(address string) (*net.TCPListener, error) {
	var plain net.ListenConfig
	plain.SetMultipathTCP(false)
	listener, err := plain.Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, err
	}
	return listener.(*net.TCPListener), nil
}

// ends name a TCP socket. An IPv4 address is never mapped to IPv6, so that sockets of both families compare.
type ends struct{ local, remote netip.AddrPort }

func endsOf(local, remote netip.AddrPort) ends {
	return ends{
		local:  netip.AddrPortFrom(local.Addr().Unmap(), local.Port()),
		remote: netip.AddrPortFrom(remote.Addr().Unmap(), remote.Port()),
	}
}

// socket is what the kernel says of one.
type socket struct {
	ends
	uid   uint32
	inode uint64
}

// isHeld is false once the socket's process has closed it. It lingers, and then shows as root's whoever made it.
func (s socket) isHeld() bool { return s.inode != 0 }

// peerUser returns the user who made the socket at the other end of a connection.
func peerUser(ctx context.Context, conn *net.TCPConn) (uint32, error) {
	ours := endsOf(conn.LocalAddr().(*net.TCPAddr).AddrPort(), conn.RemoteAddr().(*net.TCPAddr).AddrPort())
	theirs := ends{local: ours.remote, remote: ours.local}
	peer, err := askNetlink(theirs)
	if err != nil && !netlinkKnows(ours) && isConnected(conn) {
		peer, err = findInTable(ctx, theirs)
	}
	switch {
	case !isConnected(conn): // the same addresses may now belong to a new connection of another user
		return 0, errNoSocket
	case err != nil:
		return 0, err
	case !peer.isHeld():
		return 0, errNoSocket
	default:
		return peer.uid, nil
	}
}

// netlinkKnows tells a socket that is missing from a kernel that cannot look one up, which answers the same.
func netlinkKnows(own ends) bool {
	_, err := askNetlink(own)
	return err == nil
}

func isConnected(conn *net.TCPConn) bool {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	var peerErr error
	err = raw.Control(func(descriptor uintptr) { _, peerErr = unix.Getpeername(int(descriptor)) })
	return cmp.Or(err, peerErr) == nil
}
