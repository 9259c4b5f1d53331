package sass

// Counts are of instructions that warps issue. Each takes the time of all its lanes, however many are idle.
type Counts struct {
	Instructions int

	PixelLoads, TableLoads, DescriptorLoads, ConstantLoads, SharedLoads int
	// PixelRuns counts the runs of pixel loads that have no branch between them.
	PixelRuns int
	// These are summed over the lanes. They show that the walk has been through all of the kernel's work.
	PixelBytes, StoredBytes int
}

func (w *warp) countLoad(in *instruction, t *thread) {
	switch in.name {
	case "LDC":
		w.ConstantLoads++
	case "LDS":
		w.SharedLoads++
	case "LD", "LDG":
		switch {
		case t.loadsPixel(in):
			w.PixelLoads++
			w.PixelRuns += int(bit(!w.inRun))
			w.inRun = true
		case w.Descriptors.from(t.pair(in.operands[1])) != nil:
			w.DescriptorLoads++
		default:
			w.TableLoads++
		}
	}
}

func (w *warp) countBytes(in *instruction, t *thread) {
	switch in.name {
	case "LD", "LDG":
		if t.test(in.guard) && t.loadsPixel(in) {
			w.PixelBytes += in.bytes()
		}
	case "ST", "STG":
		if t.test(in.guard) {
			w.StoredBytes += in.bytes()
		}
	}
}

func (t *thread) loadsPixel(in *instruction) bool {
	t.unsure = false
	address := t.pair(in.operands[1])
	return t.unsure || t.warp.Tables.from(address) == nil
}

// bytes returns how many a load or a store moves for each lane.
func (in *instruction) bytes() int {
	switch {
	case in.has("U8") || in.has("S8"):
		return 1
	case in.has("U16") || in.has("S16"):
		return 2
	}
	return 4 * in.resultWords()
}
