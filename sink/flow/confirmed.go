package flow

import "context"

// AwaitConfirmed reports whether the readers that have answered get every message so far before ctx ends. Unlike
// Drain, it does not wait for others to answer the call. Any goroutine may call it.
func (f *Flow) AwaitConfirmed(ctx context.Context) (isConfirmed bool) {
	if f == nil {
		return true
	}
	var last *kept
	f.await(ctx, func() bool {
		if last == nil && len(f.kept) > 0 {
			last = f.kept[len(f.kept)-1]
		}
		isConfirmed = true
		for _, g := range f.groups {
			if last != nil && len(g.owed) > 0 && g.owed[0].seq <= last.Seq {
				isConfirmed = false
			}
		}
		return isConfirmed
	})
	return isConfirmed
}
