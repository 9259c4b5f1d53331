//go:build long

package demux_test

import "testing"

func TestLongEveryFormatIsHeldToItsLength(t *testing.T) {
	t.Run("cuts with sound", func(t *testing.T) { checkCuts(t, true, 8) })
	t.Run("cuts without", func(t *testing.T) { checkCuts(t, false, 8) })
	t.Run("odd lengths", func(t *testing.T) { checkOddLengths(t, statingFormats...) })
	t.Run("zeroed ends", func(t *testing.T) { checkZeroedEnds(t, statingFormats...) })
	t.Run("padding", func(t *testing.T) {
		checkPadding(t, append([]format{{"a.mpg", "-c:v mpeg2video", "mp2"}}, statingFormats...)...)
	})
}
