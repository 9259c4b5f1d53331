package onnx

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"

	ort "github.com/yalue/onnxruntime_go"
)

var libraryMutex sync.Mutex

// Recent builds on PyPI report to Microsoft as they start, before DisableTelemetry can be called. This is set so early
// because C's environment cannot safely be changed while other threads read it.
var _ = os.Setenv("ORT_DISABLE_TELEMETRY", "1")

// loadLibrary tries again after a failure, so that a reload finds a library that has been installed since.
func loadLibrary() error {
	libraryMutex.Lock()
	defer libraryMutex.Unlock()
	if ort.IsInitialized() {
		return nil
	}
	if err := initialize(); err != nil {
		return fmt.Errorf("it needs ONNX Runtime 1.23 or later, but %w; %s", err, remedy())
	}
	return ort.DisableTelemetry()
}

func initialize() error {
	path, err := locateLibrary()
	if err != nil {
		return err
	}
	runtime.LockOSThread() // the loader keeps its error for each thread
	defer runtime.UnlockOSThread()
	ort.SetSharedLibraryPath(path)
	err = ort.InitializeEnvironment(ort.WithLogLevelFatal())
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "setting ORT API base"):
		return fmt.Errorf("%s is older", path)
	default:
		return fmt.Errorf("cannot load it (%w)", err)
	}
}

func remedy() string {
	if os.Getenv(sitesVariable) != "" && os.Getenv(libraryVariable) == "" {
		return "run `pip install --upgrade onnxruntime` where streamd is installed (for a GPU, onnxruntime-gpu), " +
			"or set " + libraryVariable + " to another"
	}
	return "pip install onnxruntime, and set " + libraryVariable + " to that package's capi folder"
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
		return fmt.Errorf("the provider %s is not available; install an ONNX Runtime that has it, such as "+
			"onnxruntime-gpu, or name one in %s, or change provider (%w)", provider, libraryVariable, err)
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
