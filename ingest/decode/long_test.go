//go:build long

package decode_test

import "testing"

func TestLongRandomInterruptionsAreToldApart(t *testing.T) {
	sweep(t, []string{"keyint=10", "keyint=25", "keyint=50", "keyint=50:bframes=3", "keyint=25:bframes=3:open-gop=1"}, 30)
}
