package device

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>

enum { NO_DRIVER = -1, NO_DEVICE = 100 };

// The driver is loaded by hand, so that a binary which only asks starts without one.
static void *driver_call(const char *name) {
	void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
	return driver ? dlsym(driver, name) : 0;
}

static const char *error_name(int result) {
	int (*get_name)(int, const char **) = driver_call("cuGetErrorName");
	const char *name;
	return get_name && get_name(result, &name) == 0 ? name : "an unknown CUDA error";
}

static int count_gpus(int *count) {
	int (*init)(unsigned) = driver_call("cuInit");
	int (*get_count)(int *) = driver_call("cuDeviceGetCount");
	if (!init || !get_count) return NO_DRIVER;
	int result = init(0);
	return result ? result : get_count(count);
}

static int name_gpu(int ordinal, char *name, int size) {
	int (*get)(int *, int) = driver_call("cuDeviceGet");
	int (*get_name)(char *, int, int) = driver_call("cuDeviceGetName");
	int device, result = get(&device, ordinal);
	return result ? result : get_name(name, size, device);
}
*/
import "C"

import (
	"errors"
	"fmt"
)

// GPUs returns the names of the NVIDIA GPUs, or why there are none.
func GPUs() ([]string, error) {
	var count C.int
	switch result := C.count_gpus(&count); {
	case result == C.NO_DRIVER:
		return nil, errors.New("no NVIDIA driver (libcuda.so.1) is installed")
	case result == C.NO_DEVICE || result == 0 && count == 0:
		return nil, errors.New("the NVIDIA driver finds no GPU")
	case result != 0:
		return nil, fmt.Errorf("the NVIDIA driver fails to start with %s (%d)", C.GoString(C.error_name(result)), result)
	}
	names := make([]string, count)
	for i := range names {
		var name [256]C.char
		if result := C.name_gpu(C.int(i), &name[0], C.int(len(name))); result != 0 {
			return nil, fmt.Errorf("GPU %d fails with %s (%d)", i, C.GoString(C.error_name(result)), result)
		}
		names[i] = C.GoString(&name[0])
	}
	return names, nil
}
