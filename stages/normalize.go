package stages

import (
	"errors"
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

type normalize struct {
	Mean   []float64 `key:"mean"`
	Std    []float64 `key:"std"`
	Scale  []float64 `key:"scale"`
	Offset []float64 `key:"offset"`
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

func (s *normalize) check(dtype tensor.DType) error {
	for _, values := range [][]float64{s.Mean, s.Std, s.Scale, s.Offset} {
		if values != nil && len(values) != 1 && len(values) != plan.Channels {
			return fmt.Errorf("give one value, or one for each of the %d channels, not %d", plan.Channels, len(values))
		}
	}
	switch {
	case (s.Mean != nil || s.Std != nil) == (s.Scale != nil || s.Offset != nil):
		return errors.New("give either mean and std, or scale and offset")
	case slices.Contains(s.Std, 0):
		return errors.New("std cannot be 0")
	case dtype == tensor.Uint8:
		return errors.New("it needs floats, and the image is uint8 here; put `to_dtype: {dtype: float32, scale: true}` before it")
	}
	return nil
}

func (*normalize) fuses(p *pass) bool { return !p.sealed }

func (s *normalize) lower(p *pass) error {
	if err := s.check(p.Out.DType); err != nil {
		return err
	}
	for c := range plan.Channels {
		mean, std, scale, offset := s.channel(c)
		p.mapChannel(c, scale/std, offset-mean/std)
	}
	p.sealed = p.Out.DType == tensor.Float16
	return nil
}

func (s *normalize) reference(in plan.Image, picture plan.Picture) plan.Picture {
	return mapValues(picture, func(c int, value float64) float64 {
		mean, std, scale, offset := s.channel(c)
		return cast((value-mean)/std*scale+offset, in.DType)
	})
}
