package shm

import "time"

// A reader tells nobody which body it has come for. All that it does is read the generation. So now and then a body is
// a probe, whose generation has a new page to itself, and the kernel says when a reader has mapped that. When the probe
// expires, the page is replaced by one that is allocated but untouched, which shows a reader that comes too late.

// faultAround is how much the kernel maps around a page that is read.
const faultAround = 64 << 10

// gap is a hole after each slot, so that reading one never maps the next one's probe. A ring of small slots has none,
// and so never finds that a reader has caught up, which costs it little.
func gap(slotBytes int) int {
	if slotBytes < faultAround {
		return 0
	}
	return faultAround
}

func (s *Slot) isReadProbe() bool {
	return s.isProbe && gap(len(s.Memory)) > 0 && isMappedTwice(s.probePage())
}

// IsProbe reports whether the body of a taken slot should start at 0.
func (s *Slot) IsProbe() bool { return s.isProbe }

func (s *Slot) probePage() *byte { return &s.ring.memory[s.offset-int64(pageBytes)] }

// watchProbe needs the slot's lock, since its page is missing for a moment.
func (s *Slot) watchProbe() error {
	file, page := s.ring.file, s.offset-int64(pageBytes)
	_ = file.punch(page, pageBytes) // a failure leaves the page touched
	if err := file.allocate(page, pageBytes); err != nil {
		return err
	}
	s.isProbe, s.probe = false, s.take
	if isTouched(s.probePage()) { // this kernel or folder cannot tell
		s.ring.readers.isBlind = true
	}
	return nil
}

// checkProbes learns how far a reader has come, and whether one has come too late. An expired probe is watched until
// no ring could have kept it.
func (r *Ring) checkProbes(now time.Time) {
	for i := range r.slots {
		s := &r.slots[i]
		if later := int(r.takes - s.take); later < r.readers.behind && s.isReadProbe() {
			r.readers.behind = later
		}
		if s.probe == 0 {
			continue
		}
		later := int(r.takes - s.probe)
		isMissed := isTouched(s.probePage())
		if isMissed {
			r.readers.noteMiss(later, now)
		}
		if isMissed || later >= len(r.slots) {
			s.probe = 0
		}
	}
}
