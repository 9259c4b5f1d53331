package access

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// socketTable is for kernels that cannot look a socket up through netlink, such as gVisor.
var socketTable = newScan(readTable)

func findInTable(ctx context.Context, wanted ends) (socket, error) {
	table, err := socketTable.fresh(ctx)
	if err != nil {
		return socket{}, err
	}
	if len(table) == 0 {
		return socket{}, errors.New("neither netlink nor /proc/net/tcp shows any socket")
	}
	found, isThere := table[wanted]
	if !isThere {
		return socket{}, errNoSocket
	}
	return found, nil
}

func readTable() map[ends]socket {
	table := map[ends]socket{}
	for _, path := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(path) // a host may have no IPv6
		for line := range strings.Lines(string(text)) {
			if s, ok := parseSocket(line); ok && s.isHeld() {
				table[s.ends] = s
			}
		}
	}
	return table
}

func parseSocket(line string) (s socket, ok bool) {
	fields := strings.Fields(line)
	if len(fields) < 10 {
		return socket{}, false
	}
	local, remote := parseEnd(fields[1]), parseEnd(fields[2])
	uid, uidErr := strconv.ParseUint(fields[7], 10, 32)
	inode, inodeErr := strconv.ParseUint(fields[9], 10, 64)
	ok = local.IsValid() && remote.IsValid() && uidErr == nil && inodeErr == nil
	return socket{ends: endsOf(local, remote), uid: uint32(uid), inode: inode}, ok
}

// parseEnd reads such as 0100007F:1F90. Each four bytes of the address are printed as a number of this machine.
func parseEnd(text string) netip.AddrPort {
	host, portText, _ := strings.Cut(text, ":")
	bytes, hostErr := hex.DecodeString(host)
	port, portErr := strconv.ParseUint(portText, 16, 16)
	if hostErr != nil || portErr != nil || len(bytes)%4 != 0 {
		return netip.AddrPort{}
	}
	for word := range slices.Chunk(bytes, 4) {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	address, _ := netip.AddrFromSlice(bytes)
	return netip.AddrPortFrom(address, uint16(port))
}
