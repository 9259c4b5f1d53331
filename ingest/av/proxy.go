package av

// #include <stdlib.h>
import "C"

import "unsafe"

// SetDefaultProxy names the proxy for each HTTP or TLS connection that FFmpeg makes without the option http_proxy, and
// leaves it no host to reach directly. Go has its own copy of the environment, which stays as it is.
func SetDefaultProxy(url string) {
	proxy, exceptions, value := C.CString("http_proxy"), C.CString("no_proxy"), C.CString(url)
	C.setenv(proxy, value, 1)
	C.unsetenv(exceptions)
	for _, text := range []*C.char{proxy, exceptions, value} {
		C.free(unsafe.Pointer(text))
	}
}
