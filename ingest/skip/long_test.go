//go:build long

package skip_test

func init() { skippingRounds = 60 }
