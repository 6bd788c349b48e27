package hostctl

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"regexp"
)

// The Go linker writes its build id near the start of an executable. The last
// of its four parts is a hash of the content.
var goBuildID = regexp.MustCompile(`(?:Go\x00\x00|Go build ID: ")(?:[\w-]{20}/){3}([\w-]{20})`)

// BuildID identifies an executable by its content, wherever it lies and
// whenever it was built. It reads 32 KB, or all of a file without a Go build id.
func BuildID(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	hash := sha256.New()
	head, err := io.ReadAll(io.TeeReader(io.LimitReader(f, 32<<10), hash))
	if err != nil {
		return "", err
	}
	if id := goBuildID.FindSubmatch(head); id != nil {
		return string(id[1]), nil
	}
	if _, err := io.Copy(hash, f); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)[:10]), nil
}
