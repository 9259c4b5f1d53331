package chain

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

var errNamedRows = errors.New(`an output for crops cannot be named "rows", which are the boxes that were taken`)

// cropModel hands a frame's crops to a model, and its reply to the stages that follow.
type cropModel struct {
	*inference
	underWay chan struct{}
	later    []cropProcessor
	mutex    sync.Mutex // a processor takes one item at a time
	// findsBoxes runs the processors on each crop alone, since they would take the rows for tiles of one frame.
	findsBoxes bool
}

type cropProcessor struct {
	link    string
	process func(*stages.Item) error
}

func newCropModel(o *Output, name string, later []stages.Named) *cropModel {
	m := &cropModel{inference: o.newInference(later)}
	m.link = name + "." + m.link
	m.underWay = make(chan struct{}, m.inFlight)
	m.accept = m.checkRows
	for _, stage := range later[1:] {
		m.later = append(m.later, cropProcessor{name + "." + stage.Name, stage.Later.(stages.Processor).Start(o.Executor)})
		_, gives := stage.Signature()
		m.findsBoxes = gives&stages.Boxes != 0
	}
	return m
}

// send frees the crops, and fills in the result by the time that the frame's item has its outcome.
// It takes a turn only for a request that is ready, so it never keeps a worker from the frames' own model.
func (m *cropModel) send(it, crops *item, result *stages.Crops) error {
	request, err := m.request(crops)
	if err != nil {
		crops.free()
		return err
	}
	m.underWay <- struct{}{}
	outcome := make(chan error, 1)
	it.outcome, it.hasSentCrops = outcome, true
	go func() {
		crops.turn = it.backlog.reserveCrops(m.lastChance, m.model)
		err := m.insist(crops, request)
		<-m.underWay
		if err == nil {
			err = crops.output.try(it, func() error { return m.read(crops, result) })
		}
		crops.free()
		outcome <- err
	}()
	return nil
}

// checkRows refuses a reply that is published as it is, unless it has a row for each crop.
func (m *cropModel) checkRows(crops *item, reply model.Reply) error {
	count := len(crops.Samples)
	if m.checker != nil {
		return nil
	}
	if reply.Outputs == nil {
		_, err := splitText(reply.Text, count)
		return err
	}
	for name, t := range reply.Outputs {
		_, isRagged := reply.Outputs[name+rows.Lengths]
		switch {
		case name == "rows":
			return errNamedRows
		case isRagged && len(rows.Split(reply.Outputs, name)) != count:
			return fmt.Errorf("the lengths of %.40q must be %d int32 that add up to its first dimension", name, count)
		case !isRagged && (len(t.Shape) == 0 || t.Shape[0] != count):
			return fmt.Errorf("each output for these crops must be [%d,…], and %.40q is %v", count, name, t.Shape)
		}
	}
	return nil
}

// read leaves the result no memory of the reply's.
func (m *cropModel) read(crops *item, result *stages.Crops) (err error) {
	count := len(crops.Samples)
	switch {
	case crops.Tensors == nil:
		result.Text, err = splitText(crops.Text, count)
		return err
	case m.findsBoxes:
		return m.readBoxes(crops, result)
	}
	all := crops.Item
	if err := m.process(crops, &all); err != nil {
		return err
	}
	result.Tensors = map[string]tensor.Tensor{}
	for name, t := range all.Tensors {
		t.Data = slices.Clone(t.Data)
		result.Tensors[name] = t
	}
	if all.ClassNames != nil {
		result.Names = nil
		for _, row := range rows.Split(all.Tensors, "classes") {
			result.Names = append(result.Names, namesOf(&all, row))
		}
	}
	return nil
}

func (m *cropModel) process(crops *item, part *stages.Item) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, stage := range m.later {
		start := time.Now()
		if err := stage.process(part); err != nil {
			return err
		}
		crops.time(stage.link, start)
	}
	return nil
}

// readBoxes makes each crop's boxes one row, and likewise all that has a row for each of those boxes.
func (m *cropModel) readBoxes(crops *item, result *stages.Crops) error {
	each := map[string][]tensor.Tensor{}
	var names [][]string
	for i := range crops.Samples {
		one := stages.Item{Image: crops.Image, Samples: crops.Samples[i : i+1]}
		one.Tensors = someRows(crops.Tensors, i, 1, len(crops.Samples))
		if err := m.process(crops, &one); err != nil {
			return err
		}
		found := map[string]tensor.Tensor{}
		maps.Copy(found, one.Tensors)
		putBoxes(found, one.Boxes)
		for name, t := range found {
			if name == "rows" {
				return errNamedRows
			}
			if ragged, is := strings.CutSuffix(name, rows.Lengths); is { // that name is about to be by crop
				name = ragged + ".box_lengths"
			}
			each[name] = append(each[name], t)
		}
		if one.ClassNames != nil {
			names = append(names, namesOf(&one, found["classes"]))
		}
	}
	result.Tensors, result.Names = map[string]tensor.Tensor{}, names
	for name, parts := range each {
		putRagged(result.Tensors, name, parts)
	}
	return nil
}

// putRagged is rows.Put for rows of any type and shape.
func putRagged(tensors map[string]tensor.Tensor, name string, parts []tensor.Tensor) {
	whole := tensor.Tensor{DType: parts[0].DType, Shape: slices.Concat([]int{0}, parts[0].Shape[1:])}
	lengths := make([]int32, len(parts))
	for i, part := range parts {
		whole.Data = append(whole.Data, part.Data...)
		whole.Shape[0] += part.Shape[0]
		lengths[i] = int32(part.Shape[0])
	}
	tensors[name], tensors[name+rows.Lengths] = whole, tensor.Of(lengths, len(lengths))
}
