package stages

import (
	"image"
	"math"

	"github.com/streamd-io/streamd/internal/plan"
)

const (
	nearest  = "nearest"
	bilinear = "bilinear"
	bicubic  = "bicubic"
	area     = "area"
)

// kernel is a way to resample.
type kernel struct {
	filter    string
	antialias bool
}

var nearestKernel, bilinearKernel = kernel{filter: nearest}, kernel{filter: bilinear}

// newKernel drops antialias where it means nothing, as torchvision does.
func newKernel(filter string, antialias bool) kernel {
	return kernel{filter, antialias && (filter == bilinear || filter == bicubic)}
}

// weights appends those of the neighbouring samples that make sample i when an axis goes from in samples to out,
// and says which comes first. Positions are whole numbers of 1/(2·out), so a weight of 0 is exact and left out.
func (k kernel) weights(list []float64, i, in, out int) (first int, longer []float64) {
	if k.filter == nearest {
		return i * in / out, append(list, 1)
	}
	centre, unit := (2*i+1)*in-out, 2*out
	if k.antialias {
		unit = 2 * max(in, out)
	}
	reach := unit
	switch k.filter {
	case bicubic:
		reach = 2 * unit
	case area:
		reach = in + out
	}
	start, previous := len(list), -1
	sum := 0.0
	for j := floorDiv(centre-reach, 2*out) + 1; 2*out*j < centre+reach; j++ {
		sample, weight := min(max(j, 0), in-1), k.weight(max(2*out*j-centre, centre-2*out*j), unit, in, out)
		switch {
		case sample != j && k.antialias, weight == 0 && len(list) == start:
			continue // renormalised, where other filters repeat the edge
		case len(list) == start:
			first, list = sample, append(list, weight)
		case sample == previous:
			list[len(list)-1] += weight
		default:
			list = append(list, weight)
		}
		sum, previous = sum+weight, sample
	}
	for list[len(list)-1] == 0 {
		list = list[:len(list)-1]
	}
	for j := start; j < len(list); j++ {
		list[j] /= sum
	}
	return first, list
}

func floorDiv(a, b int) int { return int(math.Floor(float64(a) / float64(b))) }

func (k kernel) weight(distance, unit, in, out int) float64 {
	x, a := float64(distance)/float64(unit), -0.75
	if k.antialias {
		a = -0.5
	}
	switch {
	case k.filter == area: // how much the two samples overlap
		return float64(min(in+out-distance, 2*in, 2*out))
	case k.filter == bilinear:
		return 1 - x
	case x <= 1:
		return ((a+2)*x-(a+3))*x*x + 1
	default:
		return ((x-5)*x+8)*x*a - 4*a
	}
}

// resize is the reference.
func (k kernel) resize(in plan.Image, size image.Point, picture plan.Picture) plan.Picture {
	along := func(from, to int) (first []int, weights [][]float64) {
		first, weights = make([]int, to), make([][]float64, to)
		for i := range to {
			first[i], weights[i] = k.weights(nil, i, from, to)
		}
		return first, weights
	}
	left, across := along(in.Width, size.X)
	top, down := along(in.Height, size.Y)
	return func(x, y int) (sum pixel) {
		for row, wy := range down[y] {
			for column, wx := range across[x] {
				for c, value := range picture(left[x]+column, top[y]+row) {
					sum[c] += value * wx * wy
				}
			}
		}
		return round(sum, in.DType)
	}
}
