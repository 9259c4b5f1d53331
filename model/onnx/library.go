package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"

	ort "github.com/yalue/onnxruntime_go"
)

const (
	libraryVariable = "STREAMD_ONNXRUNTIME"
	// The loader finds this beside FFmpeg, or else on the system.
	usualLibrary = "libonnxruntime.so.1"
)

var libraryMutex sync.Mutex

// loadLibrary tries again after a failure, so that a reload finds a library that has been installed since.
func loadLibrary() error {
	libraryMutex.Lock()
	defer libraryMutex.Unlock()
	if ort.IsInitialized() {
		return nil
	}
	path := cmp.Or(os.Getenv(libraryVariable), usualLibrary)
	// Python's package has the version in the file's name, so its folder is the steadier thing to name.
	if found, _ := filepath.Glob(filepath.Join(path, "libonnxruntime.so*")); found != nil {
		path = found[0]
	}
	runtime.LockOSThread() // the loader keeps its error for each thread
	defer runtime.UnlockOSThread()
	ort.SetSharedLibraryPath(path)
	if err := ort.InitializeEnvironment(ort.WithLogLevelFatal()); err != nil {
		return fmt.Errorf("it needs ONNX Runtime 1.24 or later, which make installs; or pip install onnxruntime, and "+
			"set %s to that package's capi folder (%w)", libraryVariable, err)
	}
	return ort.DisableTelemetry()
}

// connect makes a session on one provider.
func (s *session) connect(content []byte, provider string, gpu int) error {
	options, err := ort.NewSessionOptions()
	if err != nil {
		return err
	}
	defer destroy(options)
	err = errors.Join(
		options.SetIntraOpNumThreads(s.threads),
		options.SetLogSeverityLevel(ort.LoggingLevelFatal), // errors are returned too
		// Idle threads would take the decoders' cores.
		options.AddSessionConfigEntry("session.intra_op.allow_spinning", "0"),
	)
	if err != nil {
		return err
	}
	if err := addProvider(options, provider, gpu); err != nil {
		return fmt.Errorf("the provider %s is not available; set %s to an ONNX Runtime that has it, or change "+
			"provider (%w)", provider, libraryVariable, err)
	}
	var outputs []string
	for _, output := range s.file.Outputs {
		outputs = append(outputs, output.Source)
	}
	s.native, err = ort.NewDynamicAdvancedSessionWithONNXData(content, []string{s.file.Input.Source}, outputs, options)
	if err != nil {
		return fmt.Errorf("ONNX Runtime refuses the model: %.600w", err)
	}
	s.provider = provider
	return nil
}

func addProvider(options *ort.SessionOptions, provider string, gpu int) error {
	device := map[string]string{"device_id": strconv.Itoa(gpu)}
	switch provider {
	case cuda:
		keys, err := ort.NewCUDAProviderOptions()
		if err != nil {
			return err
		}
		defer destroy(keys)
		if err := keys.Update(device); err != nil {
			return err
		}
		return options.AppendExecutionProviderCUDA(keys)
	case tensorRT:
		keys, err := ort.NewTensorRTProviderOptions()
		if err != nil {
			return err
		}
		defer destroy(keys)
		if err := keys.Update(device); err != nil {
			return err
		}
		if err := options.AppendExecutionProviderTensorRT(keys); err != nil {
			return err
		}
		return addProvider(options, cuda, gpu) // for the operators that TensorRT lacks
	case openVINO:
		return options.AppendExecutionProviderOpenVINO(map[string]string{})
	default:
		return nil
	}
}
