//go:build !unix

package confine

// Works reports false: there is no sandbox here.
func Works(Policy) bool { return false }
