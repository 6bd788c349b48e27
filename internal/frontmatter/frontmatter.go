// Package frontmatter reads Markdown files that start with YAML between --- lines.
package frontmatter

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxHeader is the most bytes of front matter.
const maxHeader = 16 << 10

var (
	opening = regexp.MustCompile(`\A\s*---[ \t]*\n`)
	closing = regexp.MustCompile(`(?m)^---[ \t]*$`)
)

// Parse decodes the front matter into a T, whose yaml tags are in lower case,
// and returns the text after it, trimmed. It takes a byte order mark, CRLF and
// top-level keys in any letter case, and ignores keys that T lacks. A file
// without front matter is all body.
func Parse[T any](data []byte) (header T, body string, err error) {
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return header, "", err
	}
	content := strings.ReplaceAll(string(data), "\r\n", "\n")
	start := len(opening.FindString(content))
	if start == 0 {
		return header, strings.TrimSpace(content), nil
	}
	end := closing.FindStringIndex(content[start:])
	switch {
	case end == nil:
		return header, "", errors.New("the front matter has no closing --- line")
	case end[0] > maxHeader:
		return header, "", fmt.Errorf("the front matter is longer than %d bytes", maxHeader)
	}
	// Blank lines in place of the opening keep the line numbers of errors true.
	source := strings.Repeat("\n", strings.Count(content[:start], "\n")) + content[start:start+end[0]]
	if err := decode(source, &header); err != nil {
		cause, _, _ := strings.Cut(yaml.FormatError(err, false, false), "\n")
		return header, "", fmt.Errorf(`bad front matter: %s (a value that holds ": " needs quotes)`, cause)
	}
	return header, strings.TrimSpace(content[start+end[1]:]), nil
}

func decode[T any](source string, header *T) error {
	file, err := parser.ParseBytes([]byte(source), 0)
	if err != nil || len(file.Docs) == 0 || file.Docs[0].Body == nil {
		return err
	}
	root := file.Docs[0].Body
	if mapping, ok := root.(*ast.MappingNode); ok {
		for _, field := range mapping.Values {
			if key, ok := field.Key.(*ast.StringNode); ok {
				key.Value = strings.ToLower(key.Value)
			}
		}
	}
	return yaml.NodeToValue(root, header)
}
