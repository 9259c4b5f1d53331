package config

import (
	"cmp"

	"github.com/streamd-io/streamd/stages/motion"
)

const maxIgnored = 64

// readMotion lets keys add to those that were inherited.
func (k *outputKeys) readMotion(inherited *outputKeys) {
	node := k.MotionKeys
	if node == inherited.MotionKeys {
		return
	}
	k.Motion = new(*cmp.Or(inherited.Motion, &motion.Defaults))
	switch {
	case node.IsNull():
		k.Motion = nil
	case node.IsScalar():
		if !node.Bool("motion") {
			k.Motion = nil
		}
	case node.Decode(k.Motion) && len(k.Motion.Ignore) > maxIgnored:
		node.Errorf("motion can ignore at most %d boxes", maxIgnored)
	}
}
