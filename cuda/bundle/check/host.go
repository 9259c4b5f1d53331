package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

// The facts about a host that steps need.
const (
	gpu         = "GPU"
	nvdec       = "libnvcuvid"
	sanitizer   = "compute-sanitizer"
	python      = "Python client"
	torch       = "torch"
	torchvision = "torchvision"
)

// probeLimit is long enough to import PyTorch from a cold disk.
const probeLimit = 45 * time.Second

// probes are shell commands that print a fact, or fail with the reason as their last line.
var probes = []struct{ name, command string }{
	{"Date", "date -u"},
	{"streamd", "streamd version | head -n 2"},
	{gpu, `found=$(streamd version 2>&1); echo "$found" | grep ^cuda: || { echo "$found"; false; }`},
	{"Driver", "nvidia-smi --format=csv,noheader --query-gpu=driver_version,name,memory.total,compute_mode"},
	{"MIG", "nvidia-smi --format=csv,noheader --query-gpu=mig.mode.current"},
	{"PCIe", "nvidia-smi --format=csv --query-gpu=pcie.link.gen.max,pcie.link.width.max"},
	{nvdec, `LD_PRELOAD=libnvcuvid.so.1 LD_TRACE_LOADED_OBJECTS=1 /bin/sh 2>/dev/null |
		grep -o '/[^ ]*libnvcuvid[^ ]*' || { echo 'the loader finds no libnvcuvid.so.1'; false; }`},
	{sanitizer, "command -v compute-sanitizer && compute-sanitizer --version | grep Version || " +
		"{ echo 'it is not on PATH'; false; }"},
	{"Python", "python3 --version"},
	{python, `python3 -c 'import numpy, streamd_client; print("runs, with numpy", numpy.__version__)'`},
	{torch, `python3 -c 'import torch; torch.zeros(1).cuda(); print(torch.__version__)'`},
	{torchvision, `python3 -c 'import torchvision; print(torchvision.__version__)'`},
	{"/dev/shm", "df -h --output=fstype,size,avail /dev/shm"},
	{"Cores", "nproc"},
	{"Memory", "grep MemTotal /proc/meminfo"},
	{"glibc", "getconf GNU_LIBC_VERSION"},
	{"Kernel", "uname -sr"},
}

type host struct {
	lacks        map[string]string // why, for each fact that could not be had
	isTestDriver bool
}

// inspect reports what the host has.
func inspect(ctx context.Context, report io.Writer) host {
	h := host{lacks: map[string]string{}}
	fmt.Fprintln(report, "== The host")
	for _, probe := range probes {
		lines, err := execute(ctx, probeLimit, []string{"sh", "-c", probe.command}, func(string) {})
		fact := strings.Join(strings.Fields(strings.Join(lines, "; ")), " ")
		if err != nil {
			h.lacks[probe.name] = lastWords(lines, err)
			fact = "missing: " + h.lacks[probe.name]
		}
		fmt.Fprintf(report, "%-18s %s\n", probe.name, fact)
		h.isTestDriver = h.isTestDriver || probe.name == gpu && strings.Contains(fact, "test driver")
	}
	if h.isTestDriver {
		fmt.Fprintln(report, "THIS IS THE TEST DRIVER, NOT A GPU: no time in this report is a GPU's.")
	}
	if h.isTestDriver && os.Getenv("STREAMD_REQUIRE_GPU") == "1" {
		h.lacks[gpu] = "STREAMD_REQUIRE_GPU is set, and this is the test driver"
	}
	return h
}

// unmet says why a step with these needs cannot run here, or nothing if it can.
func (h host) unmet(needs []string) string {
	for _, need := range slices.Concat([]string{gpu}, needs) {
		if why, lacking := h.lacks[need]; lacking {
			return fmt.Sprintf("needs %s: %s", need, why)
		}
	}
	return ""
}

func (h host) allow(limit time.Duration) time.Duration {
	if h.isTestDriver {
		return testDriverPatience * limit
	}
	return limit
}
