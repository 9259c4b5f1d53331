package trust

import (
	"cmp"
	"slices"
)

var (
	// OwnServersOptions are the Options that hold only for the server in the source's URL.
	OwnServersOptions = []string{"verifyhost", "cert_file", "key_file"}
	// Options are those of FFmpeg's for TLS, which we carry out in its place.
	Options = slices.Concat([]string{"tls_verify", "ca_file", "cafile"}, OwnServersOptions)
)

// FromOptions reads the user's options for FFmpeg. Their tls_verify overrides skipVerify.
func FromOptions(options map[string]string, skipVerify bool) Settings {
	if said, isSet := options["tls_verify"]; isSet {
		skipVerify = said == "0" || said == "false"
	}
	return Settings{
		SkipVerify: skipVerify, CAFile: cmp.Or(options["ca_file"], options["cafile"]),
		Name: options["verifyhost"], CertFile: options["cert_file"], KeyFile: options["key_file"],
	}
}
