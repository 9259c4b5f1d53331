package stages

import (
	"errors"
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

type normalize struct {
	Mean   []float64 `key:"mean" count:"1 3" doc:"Subtracted first."`
	Std    []float64 `key:"std" count:"1 3" doc:"Divided by."`
	Scale  []float64 `key:"scale" count:"1 3" doc:"Instead of mean and std: multiplied by."`
	Offset []float64 `key:"offset" count:"1 3" doc:"Added after scale."`
}

func (*normalize) meaning() string {
	return "`(x − mean) / std` or `x·scale + offset`, with one value or one for each channel. It needs floats."
}

// channel returns one channel's parameters, with those left out doing nothing.
func (s *normalize) channel(c int) (mean, std, scale, offset float64) {
	pick := func(values []float64, neutral float64) float64 {
		if values == nil {
			return neutral
		}
		return values[c%len(values)]
	}
	return pick(s.Mean, 0), pick(s.Std, 1), pick(s.Scale, 1), pick(s.Offset, 0)
}

func (s *normalize) check(in plan.Image) error {
	switch {
	case (s.Mean != nil || s.Std != nil) == (s.Scale != nil || s.Offset != nil):
		return errors.New("give either mean and std, or scale and offset")
	case slices.Contains(s.Std, 0):
		return errors.New("std cannot be 0")
	case max(len(s.Mean), len(s.Std), len(s.Scale), len(s.Offset)) > in.Channels:
		return errors.New("the image has one channel here, so give one value")
	}
	return needFloats(in.DType)
}

func needFloats(dtype tensor.DType) error {
	if plan.IsFloat(dtype) {
		return nil
	}
	return fmt.Errorf("it needs floats, and the image is %s here; "+
		"put `to_dtype: {dtype: float32, scale: true}` before it", dtype)
}

func (*normalize) fuses(p *pass) bool { return !p.sealed }

func (s *normalize) lower(p *pass) error {
	if err := s.check(p.Out); err != nil {
		return err
	}
	for c := range plan.Channels {
		mean, std, scale, offset := s.channel(c)
		p.mapChannel(c, scale/std, offset-mean/std)
	}
	p.sealIfHalf()
	return nil
}

func (s *normalize) reference(in input, picture plan.Picture) plan.Picture {
	return mapValues(picture, func(c int, value float64) float64 {
		mean, std, scale, offset := s.channel(c)
		return plan.Cast((value-mean)/std*scale+offset, in.DType)
	})
}
