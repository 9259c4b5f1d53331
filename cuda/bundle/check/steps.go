package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// needSources are the tests of ./cuda that read the kernels' sources or run ptxas.
const needSources = "^Test(PTX|KernelsAssemble)"

// steps has the most telling first, since hangs may use up the time.
var steps = []step{
	{
		name: "start", about: "the first start, at which the driver assembles the kernels", seconds: 150,
		command: []string{"sh", "-c", `echo '{device: cuda, streams: {s: "lavfi:color=d=0.1"}}' |
			streamd export /dev/stdin --out "$TMPDIR/start"`},
	},
	endToEnd("vectors", "tensors beside those of other libraries", nil, "TestCUDAVectors"),
	{
		name: "kernels", about: "the CUDA tests", seconds: 120, tests: []string{"TestAgreesWithReference"},
		command: []string{"cuda.test", "-test.v", "-test.skip", needSources},
	},
	endToEnd("nvdec", "NVDEC's frames are read in place", onNVDEC, "TestCUDANVDECFramesAreReadInPlace"),
	reader("client", "values", "equal values, with no copy"),
	reader("torch", "values", "equal values, with no copy"),
	benchmark("speed-kernels", "each kernel beside the copy rate", "^BenchmarkKernel", 100),
	benchmark("speed-torchvision", "yolo and imagenet beside it", "^BenchmarkTorchvision$", 100, torch, torchvision),
	benchmark("speed-nvdec", "NVDEC alone, and making a decoder", "^Benchmark(NVDECAlone|NewDecoder)$", 1000, nvdec),
	throughput("speed-ffmpeg", "NVDEC alone, in FFmpeg's own program", "ffmpeg"),
	throughput("speed-torch", "16 streams from packets to PyTorch", "torch", torch),
	endToEnd("codecs", "H.264, H.265 and 10 bits beside software decoding", onNVDEC, "TestGPUDecodesH264AndH265"),
	endToEnd("vp9", "VP9 beside software decoding", onNVDEC, "TestCUDANVDECTakesVP9", "TestGPUDecodesVP9"),
	endToEnd("shm", "streamd run with registered shared memory", nil, "TestGPUWritesIntoSharedMemory"),
	reader("client", "queued_work", "a slot is held until the reader's GPU work is done"),
	reader("torch", "queued_work", "a slot is held until the reader's GPU work is done"),
	reader("client", "killed_reader", "a killed reader holds no slot"),
	reader("client", "daemon_ends", "a tensor outlives its daemon"),
	reader("torch", "daemon_ends", "a tensor outlives its daemon"),
	reader("client", "serve", "a model is served"),
	reader("torch", "serve", "a model is served, and answers on the GPU"),
	reader("client", "batches", "a dataset's batches"),
	reader("torch", "workers", "DataLoader workers hand batches on"),
	reader("torch", "graph_capture", "a slot that is dropped does not spoil a CUDA graph"),
	endToEnd("datasets", "datasets with NVDEC", onNVDEC, "TestCUDADatasetsMatchTheCPUWithEitherDecoder",
		"TestCUDAOutputsAndRaggedRowsMatchTheCPU", "TestCUDACachedFramesGiveTheSameBatches",
		"TestCUDANVDECKeptDecodersChangeNoBatch"),
	endToEnd("go-client", "transport: cuda gives the bytes of inline, for every kind of output", onNVDEC,
		"TestCUDATransportGivesTheBytesOfInline", "TestCUDATransportGivesTheBatchesOfInline"),
	endToEnd("damage", "a damaged clip", onNVDEC, "TestGPUDecodesPastDamage"),
	endToEnd("crops", "crops of NVDEC's frames, and models' heads", onNVDEC, "TestCUDACropsComeFromNVDECsFrames",
		"TestCUDAHeldFramesDoNotStarveNVDEC", "TestCUDAHeadsFollowTheirRowsOfABatch"),
	endToEnd("motion", "the motion gate, fps and keyframes", onNVDEC, "TestCUDANVDECDecodesLessToTheSameResult"),
	sanitized("memcheck", "^Test(AgreesWithReference|Suppression|Layouts|Strip|Quad|TheWidestTaps|Moves)"),
	sanitized("racecheck", "^Test(Suppression|Layouts|Strip|TheWidestTaps)"),
	endToEnd("filters", "turning, deinterlacing and tone mapping", onNVDEC,
		"TestCUDANVDECFramesAreCroppedAndTurnedInPlace", "TestCUDALikeFFmpegGivesTheSameBytesFromNVDEC",
		"TestCUDANVDECFramesAreFilteredAsThoseOfSoftware"),
	throughput("speed-client", "16 streams from packets to the client alone", "client"),
	benchmark("speed-decode", "packets to tensors on the host, with each decoder", "^BenchmarkDecode$", 300, nvdec),
	benchmark("speed-loop", "upload, compute and download, and nms", "^BenchmarkLoop", 100),
}

var onNVDEC = []string{nvdec}

// endToEnd runs tests of ./test.
func endToEnd(name, about string, needs []string, tests ...string) step {
	command := []string{"e2e.test", "-test.v", "-test.run", "^(" + strings.Join(tests, "|") + ")$"}
	return step{name: name, about: about, seconds: 75, needs: needs, command: command, tests: tests}
}

// reader runs a check of transport: cuda from Python. The consumer is torch, or the client alone.
func reader(consumer, check, about string) step {
	needs := []string{python}
	if consumer == torch {
		needs = append(needs, torch)
	}
	return step{
		name: consumer + "-" + strings.ReplaceAll(check, "_", "-"), about: "transport: cuda; " + about, seconds: 45,
		needs: needs, command: []string{"python3", "../cuda/bundle/readers.py", consumer, check},
	}
}

// benchmark runs benchmarks of ./cuda. On the test driver it only shows that they run.
func benchmark(name, about, pattern string, repeats int, needs ...string) step {
	return step{
		name: name, about: about, seconds: 75, needs: needs, measures: true,
		command: []string{"cuda.test", "-test.v", "-test.run=^$", "-test.bench=" + pattern, "-test.benchtime"},
		onGPU:   []string{fmt.Sprint(repeats, "x")}, onTestDriver: []string{"1x"},
	}
}

// throughput times 16 streams of 1080p, or one frame of one stream on the test driver.
func throughput(name, about, consumer string, needs ...string) step {
	return step{
		name: name, about: about, seconds: 60, needs: append(needs, nvdec, python), measures: true,
		command: []string{"python3", "../cuda/bundle/throughput.py", consumer},
		onGPU:   []string{"16", "1000"}, onTestDriver: []string{"1", "1"},
	}
}

// sanitized runs tests of ./cuda under one of compute-sanitizer's tools.
func sanitized(tool, pattern string) step {
	return step{
		name: tool, about: "the kernels under compute-sanitizer", seconds: 75, needs: []string{sanitizer},
		tests: []string{"TestSuppression"}, unsupported: []string{"Device not supported"},
		command: slices.Concat(
			[]string{"compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--print-limit", "20"},
			[]string{"../bin/cuda.test", "-test.v", "-test.run", pattern},
		),
	}
}

func listSteps(to io.Writer) {
	for _, s := range steps {
		fmt.Fprintf(to, "%-22s %s\n", s.name, s.about)
	}
}
