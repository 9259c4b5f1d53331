package config

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/streamd-io/streamd/internal/secret"
)

func checkAddress(address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || !secret.IsAddress(address) {
		return errors.New("listen must be a host and a port, such as 127.0.0.1:9000")
	}
	return nil
}

// IsLoopback reports whether only this host can reach an address to listen on.
func IsLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

func checkExposure(section, address string, allowed bool) error {
	if allowed || IsLoopback(address) {
		return nil
	}
	return fmt.Errorf("this address lets anyone on the network watch the streams; "+
		"set %s.token, or %[1]s.username and %[1]s.password, or %[1]s.allow_anonymous: true", section)
}

// ListenError says why an address that has passed the checks cannot be listened on, and what to do.
func ListenError(what, address string, cause error, remedy string) error {
	if system, is := errors.AsType[*os.SyscallError](cause); is {
		cause = system.Err
	}
	if !strings.HasPrefix(address, ":") { // which here stands for every address, and is no login
		address = secret.Address(address)
	}
	return fmt.Errorf("cannot listen for %s on %s: %w; %s", what, address, cause, remedy)
}
