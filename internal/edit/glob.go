package edit

import (
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Limits on a glob. Each pair of braces multiplies the work of matching.
const (
	maxGlob   = 256
	maxBraces = 4
)

// Glob returns a test of names, which ignores letter case. A glob
// without a slash matches in any folder, and an empty one matches all.
func Glob(glob string) (func(name string) bool, error) {
	glob = strings.TrimPrefix(strings.ToLower(glob), "./")
	if len(glob) > maxGlob || strings.Count(glob, "{") > maxBraces || !doublestar.ValidatePattern(glob) {
		return nil, fmt.Errorf("glob_pattern must be like *.go or docs/**/*.{md,txt}, with at most %d bytes and %d pairs of braces", maxGlob, maxBraces)
	}
	return func(name string) bool {
		if !strings.Contains(glob, "/") {
			name = path.Base(name)
		}
		return glob == "" || doublestar.MatchUnvalidated(glob, strings.ToLower(name))
	}, nil
}
