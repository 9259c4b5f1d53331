package onnx

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"

	ort "github.com/yalue/onnxruntime_go"

	"github.com/streamd-io/streamd/internal/onnxfile"
	"github.com/streamd-io/streamd/tensor"
)

const (
	// maxShapes is for how many shapes of input a session remembers those of the outputs.
	maxShapes = 256
	// maxOutputBytes is the most that is set aside for an output on the file's word.
	maxOutputBytes = 1 << 30
)

// session is a model that ONNX Runtime has loaded. Any goroutine may run it.
type session struct {
	key      key
	file     *onnxfile.Model
	native   *ort.DynamicAdvancedSession
	provider string
	threads  int
	queue    *queue
	holders  int // under the runtime's mutex

	buffers []sync.Pool // for each output
	staging sync.Pool   // for inputs that are joined or padded

	keepsRows atomic.Bool // each output has a row for every row of the input
	trials    sync.Map    // the outputs, with no data, by plan.Image

	mutex  sync.Mutex
	shapes map[[5]int][][]int // of the outputs, by that of the input
	varies bool               // the outputs' shapes have been seen to depend on the picture
}

func (s *session) isOnGPU() bool { return s.provider == cuda || s.provider == tensorRT }

func borrow(pool *sync.Pool, size int) []byte {
	if kept, _ := pool.Get().(*[]byte); kept != nil && cap(*kept) >= size {
		return (*kept)[:size]
	}
	return make([]byte, size)
}

func giveBack(pool *sync.Pool, buffer []byte) { pool.Put(&buffer) }

func (s *session) recycle(outputs []tensor.Tensor) {
	for i, output := range outputs {
		if output.Data != nil {
			giveBack(&s.buffers[i], output.Data)
		}
	}
}

// run reads the input where it lies. The model writes straight into buffers that are used again, wherever the outputs'
// shapes can be foreseen. It refuses a buffer of the wrong shape, and then runs again without.
func (s *session) run(input tensor.Tensor) ([]tensor.Tensor, error) {
	var like [5]int
	copy(like[:], input.Shape)
	s.mutex.Lock()
	shapes, varies := s.shapes[like], s.varies
	s.mutex.Unlock()
	if shapes != nil && !varies {
		if outputs, err := s.runInto(input, shapes); err == nil {
			return outputs, nil
		}
	}
	outputs, err := s.runInto(input, s.shapesOfHalves(input.Shape[0]))
	if err != nil {
		return nil, fmt.Errorf("the model fails: %.600w", err)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.shapes) == 0 || len(s.shapes) == maxShapes {
		s.shapes = map[[5]int][][]int{}
	}
	s.varies = s.varies || shapes != nil
	s.shapes[like] = nil
	for _, output := range outputs {
		s.shapes[like] = append(s.shapes[like], output.Shape)
	}
	return outputs, nil
}

// shapesOfHalves has those of the 16-bit floats, which the binding cannot allocate by itself.
func (s *session) shapesOfHalves(rows int) [][]int {
	shapes := make([][]int, len(s.file.Outputs))
	for i, output := range s.file.Outputs {
		if output.Type.IsHalf() {
			shapes[i] = s.file.Shape(output, rows)
		}
	}
	return shapes
}

// runInto leaves it to ONNX Runtime to allocate the outputs that have no shape.
func (s *session) runInto(input tensor.Tensor, shapes [][]int) (outputs []tensor.Tensor, err error) {
	values := make([]ort.Value, 1+len(shapes))
	defer func() {
		for _, value := range values {
			destroy(value)
		}
	}()
	if values[0], err = wrap(input, s.file.Input.Type); err != nil {
		return nil, err
	}
	outputs = make([]tensor.Tensor, len(shapes))
	for i, shape := range shapes {
		kind := s.file.Outputs[i].Type
		size := float64(kind.DType().Size()) // a float cannot wrap round
		for _, extent := range shape {
			size *= float64(extent)
		}
		if shape == nil || size == 0 || size > maxOutputBytes {
			continue
		}
		outputs[i] = tensor.Tensor{DType: kind.DType(), Shape: shape, Data: borrow(&s.buffers[i], int(size))}
		if values[1+i], err = wrap(outputs[i], kind); err != nil {
			return nil, err
		}
	}
	if err := s.native.Run(values[:1], values[1:]); err != nil {
		return nil, err
	}
	for i := range outputs {
		if outputs[i].Data == nil {
			if outputs[i], err = unwrap(values[1+i]); err != nil {
				return nil, err
			}
		}
	}
	return outputs, nil
}

// destroy also takes the nil pointer that the binding leaves in place of an output that it could not make.
func destroy(value interface{ Destroy() error }) {
	if value != nil && !reflect.ValueOf(value).IsNil() {
		_ = value.Destroy() // it cannot fail
	}
}

func wrap(t tensor.Tensor, kind onnxfile.Type) (ort.Value, error) {
	shape := make(ort.Shape, len(t.Shape))
	for i, extent := range t.Shape {
		shape[i] = int64(extent)
	}
	return ort.NewCustomDataTensor(shape, t.Data, ort.TensorElementDataType(kind))
}

func unwrap(value ort.Value) (tensor.Tensor, error) {
	var shape []int
	for _, extent := range value.GetShape() {
		shape = append(shape, int(extent))
	}
	switch value := value.(type) {
	case *ort.Tensor[float32]:
		return tensor.Of(value.GetData(), shape...), nil
	case *ort.Tensor[float64]:
		return tensor.Of(value.GetData(), shape...), nil
	case *ort.Tensor[uint8]:
		return tensor.Of(value.GetData(), shape...), nil
	case *ort.Tensor[int8]:
		return tensor.Of(value.GetData(), shape...), nil
	case *ort.Tensor[uint16]:
		return tensor.Of(value.GetData(), shape...), nil
	case *ort.Tensor[int16]:
		return tensor.Of(value.GetData(), shape...), nil
	case *ort.Tensor[int32]:
		return tensor.Of(value.GetData(), shape...), nil
	case *ort.Tensor[int64]:
		return tensor.Of(value.GetData(), shape...), nil
	case *ort.Tensor[bool]:
		data, err := binary.Append(nil, binary.LittleEndian, value.GetData())
		return tensor.Tensor{DType: tensor.Uint8, Shape: shape, Data: data}, err
	default:
		return tensor.Tensor{}, errors.New("an output is not of the type that the file says")
	}
}
