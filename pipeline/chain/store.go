package chain

import (
	"github.com/streamd-io/streamd/internal/wire"
)

// keep hands an item's message to the store, if it is a result and there is one. A file waits until the store has it.
// A message that was handed over has used up its seq, whatever becomes of it.
func (p *publisher) keep(it *item, message wire.Message) (isHandedOver bool, err error) {
	if p.Store == nil || it.output == nil || it.output.Pipeline.EndsInFrames() {
		return false, nil
	}
	stream := it.output.owner.Settings.Name
	if it.frame.Live {
		p.Store.Offer(stream, p.route.Subject, message)
		return true, nil
	}
	return true, p.Store.Write(p.lastChance, stream, p.route.Subject, message)
}
