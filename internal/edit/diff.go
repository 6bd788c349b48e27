package edit

import (
	"fmt"

	"github.com/aymanbagabas/go-udiff"
)

// Diff shows a person the change to a file, as a unified diff.
func Diff(name, before, after string) string {
	if before == after {
		return name + " would not change."
	}
	return udiff.Unified("a/"+name, "b/"+name, readable(before), readable(after))
}

func readable(content string) (text string) {
	if _, err := within(content, func(body string) (string, error) { text = shown(toLF(body)); return "", nil }); err != nil {
		return fmt.Sprintf("[%d bytes of binary data]\n", len(content))
	}
	return text
}
