//go:build !linux

package confine

// LandlockABI returns 0: Landlock is Linux's.
func LandlockABI() int { return 0 }
