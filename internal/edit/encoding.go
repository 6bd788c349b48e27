package edit

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrBinary is returned for content that is not text.
var ErrBinary = errors.New("the file is binary, not text")

const bom = "\ufeff"

// sniff is how many bytes tell text from binary, as in git.
const sniff = 8000

func isBinary(start []byte) bool { return bytes.IndexByte(start[:min(len(start), sniff)], 0) >= 0 }

func isUTF16(start []byte) bool {
	return bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff"))
}

// decoded drops a byte order mark, and turns the UTF-16 that one may announce
// into UTF-8.
func decoded(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// within applies change to the text of a file, and gives the outcome the file's
// byte order mark and encoding.
func within(content string, change func(body string) (string, error)) (string, error) {
	start := []byte(content[:min(len(content), sniff)])
	if isUTF16(start) {
		return withinUTF16(content, change)
	}
	if isBinary(start) {
		return "", ErrBinary
	}
	body := strings.TrimPrefix(content, bom)
	changed, err := change(body)
	return content[:len(content)-len(body)] + changed, err
}

func withinUTF16(content string, change func(body string) (string, error)) (string, error) {
	codec := unicode.UTF16(unicode.Endianness(content[0] == 0xff), unicode.IgnoreBOM)
	text, err := codec.NewDecoder().String(content)
	if err != nil {
		return "", err
	}
	if again, err := codec.NewEncoder().String(text); err != nil || again != content {
		return "", ErrBinary
	}
	if text, err = within(text, change); err != nil {
		return "", err
	}
	return codec.NewEncoder().String(text)
}

// shown is text as a model can be sent it.
func shown(text string) string { return strings.ToValidUTF8(text, "\ufffd") }

var errLossy = errors.New("the file has bytes that are not UTF-8, shown as \ufffd, which this change would destroy. " +
	"Replace only text beside them")

// lossy reports whether replacement copies the stand-ins for bytes of original.
func lossy(original, replacement string) bool {
	return strings.Contains(replacement, "\ufffd") && !utf8.ValidString(original)
}

func toLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// endingAt returns the ending of the line that holds an offset. A last line
// without one takes that of the line before.
func endingAt(body string, offset int) string {
	end := strings.IndexByte(body[offset:], '\n')
	if end < 0 {
		end = strings.LastIndexByte(body, '\n')
	} else {
		end += offset
	}
	if end > 0 && body[end-1] == '\r' {
		return "\r\n"
	}
	return "\n"
}
