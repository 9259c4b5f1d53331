package motion

import "iter"

func differ(a, b uint16, threshold int) bool {
	return uint(int(a)-int(b)+threshold) > uint(2*threshold)
}

// differing yields the cells in which two sketches differ. Most do not, so it passes over four at a time.
func differing(a, b []uint16, threshold int) iter.Seq[int] {
	const ones, tops = 0x0001000100010001, 0x8000800080008000
	margins := tops + ones*uint64(threshold) // a level has 12 bits, so a lane's top bit is lost only below -threshold
	return func(yield func(int) bool) {
		for first := 0; first < len(a); first += 4 {
			if first+4 <= len(a) {
				x, y := joined(a[first:first+4]), joined(b[first:first+4])
				if (margins+x-y)&(margins+y-x)&tops == tops {
					continue
				}
			}
			for cell := first; cell < min(first+4, len(a)); cell++ {
				if differ(a[cell], b[cell], threshold) && !yield(cell) {
					return
				}
			}
		}
	}
}

func joined(four []uint16) uint64 {
	return uint64(four[0]) | uint64(four[1])<<16 | uint64(four[2])<<32 | uint64(four[3])<<48
}
