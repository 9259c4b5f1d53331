package access

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"
)

// These follow linux/inet_diag.h.
type (
	socketID struct {
		LocalPort, RemotePort [2]byte
		Local, Remote         [16]byte
		Interface             uint32
		Cookie                [2]uint32
	}
	diagRequest struct {
		Header           unix.NlMsghdr
		Family, Protocol uint8
		_                [2]byte
		States           uint32
		ID               socketID
	}
	diagReply struct {
		Header     unix.NlMsghdr
		Family     uint8
		_          [3]byte
		ID         socketID
		_          [3]uint32
		UID, Inode uint32
	}
)

// askNetlink looks one socket up in the kernel's hash table, so the number of sockets does not matter.
func askNetlink(wanted ends) (socket, error) {
	kernel, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return socket{}, err
	}
	defer unix.Close(kernel)
	// A connected socket takes messages from the kernel alone.
	if err := unix.Connect(kernel, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return socket{}, err
	}
	if _, err := unix.Write(kernel, encodeRequest(wanted)); err != nil {
		return socket{}, err
	}
	reply := make([]byte, 512)
	length, _, err := unix.Recvfrom(kernel, reply, unix.MSG_DONTWAIT) // the kernel has answered during the write
	if err != nil {
		return socket{}, err
	}
	found := decodeReply(reply[:length])
	if found.ends != wanted { // with no such connection, the kernel gives a listener on that port
		return socket{}, errNoSocket
	}
	return found, nil
}

func encodeRequest(wanted ends) []byte {
	const everything = 1<<32 - 1
	const loopback = 1 // which finds a socket that is bound to that interface, and one that is bound to none
	request := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: everything}
	request.Header = unix.NlMsghdr{
		Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST,
	}
	if wanted.local.Addr().Is4() {
		request.Family = unix.AF_INET
	}
	request.ID = socketID{Interface: loopback, Cookie: [2]uint32{everything, everything}}
	binary.BigEndian.PutUint16(request.ID.LocalPort[:], wanted.local.Port())
	binary.BigEndian.PutUint16(request.ID.RemotePort[:], wanted.remote.Port())
	copy(request.ID.Local[:], wanted.local.Addr().AsSlice())
	copy(request.ID.Remote[:], wanted.remote.Addr().AsSlice())
	message, _ := binary.Append(nil, binary.NativeEndian, request) // its size is fixed
	return message
}

// decodeReply returns the zero socket for an error.
func decodeReply(message []byte) socket {
	var reply diagReply
	_, err := binary.Decode(message, binary.NativeEndian, &reply)
	if err != nil || reply.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
		return socket{}
	}
	end := func(bytes [16]byte, port [2]byte) netip.AddrPort {
		address := netip.AddrFrom16(bytes)
		if reply.Family == unix.AF_INET {
			address = netip.AddrFrom4([4]byte(bytes[:]))
		}
		return netip.AddrPortFrom(address, binary.BigEndian.Uint16(port[:]))
	}
	found := endsOf(end(reply.ID.Local, reply.ID.LocalPort), end(reply.ID.Remote, reply.ID.RemotePort))
	return socket{ends: found, uid: reply.UID, inode: uint64(reply.Inode)}
}
