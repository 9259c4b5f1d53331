package onnx

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/tensor"
)

// The most values in a dynamic batch. On a CPU, only small pictures gain from company, and memory grows with the batch.
const (
	cpuBatchValues = 4 * 3 * 224 * 224
	gpuBatchValues = 16 * 3 * 640 * 640
	maxBatchRows   = 64
)

// capacity returns how many rows like an input's make one run, and whether they may come from several requests.
func (s *session) capacity(input tensor.Tensor) (rows int, joins bool) {
	most := cmp.Or(s.file.MostRows, math.MaxInt32)
	switch {
	case s.file.Batch() > 0:
		return s.file.Batch(), s.keepsRows.Load()
	case !s.keepsRows.Load():
		return most, false
	}
	budget := cpuBatchValues
	if s.isOnGPU() {
		budget = gpuBatchValues
	}
	values := len(input.Data) / input.DType.Size() / input.Shape[0]
	return min(max(budget/values, 1), maxBatchRows, most), true
}

// answer returns a reply to each input. There are several only if their rows are alike and one run holds them all.
func (s *session) answer(ctx context.Context, inputs []tensor.Tensor) (replies []model.Reply, err error) {
	if input := inputs[0]; input.DType != s.file.Input.Type.DType() || !s.file.Input.Fits(input.Shape) {
		return nil, fmt.Errorf("the model takes %s, and gets %s%s", s.file.Input, input.DType, plan.ShapeText(input.Shape))
	}
	if len(inputs) == 1 {
		outputs, err := s.runInParts(ctx, inputs[0])
		return []model.Reply{s.reply(outputs)}, err
	}
	outputs, err := s.runJoined(inputs)
	if err != nil {
		return nil, err
	}
	defer s.recycle(outputs)
	first := 0
	for _, input := range inputs {
		own := s.allocate(outputs, input.Shape[0])
		for i, output := range outputs {
			copy(own[i].Data, rows.Run(output, first, input.Shape[0]).Data)
		}
		replies = append(replies, s.reply(own))
		first += input.Shape[0]
	}
	return replies, nil
}

func (s *session) reply(outputs []tensor.Tensor) model.Reply {
	named := make(map[string]tensor.Tensor, len(outputs))
	for i, output := range outputs {
		named[s.file.Outputs[i].Name] = output
	}
	return model.Reply{Outputs: named, Release: func() { s.recycle(outputs) }}
}

// runInParts gives the model as many of an input's rows at a time as it takes.
func (s *session) runInParts(ctx context.Context, input tensor.Tensor) (whole []tensor.Tensor, err error) {
	total := input.Shape[0]
	step, _ := s.capacity(input)
	if total == step || total < step && s.file.Batch() == 0 {
		return s.run(input)
	}
	for first := 0; first < total; first += step {
		if ctx.Err() != nil {
			return nil, errStopped
		}
		outputs, err := s.runJoined([]tensor.Tensor{rows.Run(input, first, min(step, total-first))})
		if err != nil {
			return nil, err
		}
		if whole == nil {
			whole = s.allocate(outputs, total)
		}
		for i, output := range outputs {
			if !slices.Equal(output.Shape[1:], whole[i].Shape[1:]) {
				return nil, fmt.Errorf("the shape of the output %.40q differs from row to row, so the model "+
					"can take only %d for each frame", s.file.Outputs[i].Name, step)
			}
			copy(rows.Run(whole[i], first, total-first).Data, output.Data)
		}
		s.recycle(outputs)
	}
	return whole, nil
}

// runJoined runs some inputs as one, with rows of zeros to fill a fixed batch. Each output must keep the rows.
func (s *session) runJoined(inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	rows := 0
	for _, input := range inputs {
		rows += input.Shape[0]
	}
	rows = max(rows, s.file.Batch())
	joined := inputs[0]
	if joined.Shape[0] != rows {
		joined = withRows(joined, rows, &s.staging)
		defer giveBack(&s.staging, joined.Data)
		rest := joined.Data
		for _, input := range inputs {
			rest = rest[copy(rest, input.Data):]
		}
		clear(rest)
	}
	outputs, err := s.run(joined)
	for i, output := range outputs {
		if output.Shape[0] != rows {
			return nil, fmt.Errorf("the model runs %d rows at a time, so each output must be [%[1]d,…], and %.40q is %s",
				rows, s.file.Outputs[i].Name, plan.ShapeText(output.Shape))
		}
	}
	return outputs, err
}

// allocate returns outputs like some others, but of so many rows.
func (s *session) allocate(like []tensor.Tensor, rows int) []tensor.Tensor {
	outputs := make([]tensor.Tensor, len(like))
	for i := range like {
		outputs[i] = withRows(like[i], rows, &s.buffers[i])
	}
	return outputs
}

func withRows(like tensor.Tensor, rows int, pool *sync.Pool) tensor.Tensor {
	data := borrow(pool, len(like.Data)/like.Shape[0]*rows)
	return tensor.Tensor{DType: like.DType, Shape: slices.Concat([]int{rows}, like.Shape[1:]), Data: data}
}
