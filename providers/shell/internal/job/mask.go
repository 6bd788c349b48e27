package job

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"
)

// minSecret is the shortest value that is masked. Masking "1" or "true" would
// garble the output and hide nothing.
const minSecret = 6

// Placeholder returns what stands for a secret in [Exit.Report].
func Placeholder(name string) string { return "\x01" + name + "\x02" }

func masked(string) string { return "[secret]" }

// masker replaces secrets in a stream, however it is cut into writes. It holds
// back only an end that may be the start of one.
type masker struct {
	out     io.Writer
	secrets []secret // longest first, so that one which starts another does not spare its rest
	held    []byte
}

type secret struct{ value, standIn []byte }

func newMasker(out io.Writer, secrets map[string]string, standIn func(name string) string) *masker {
	m := &masker{out: out}
	for name, value := range secrets {
		// A value read from a file often ends in a newline that its users strip.
		if value = strings.TrimSpace(value); len(value) >= minSecret {
			m.secrets = append(m.secrets, secret{[]byte(value), []byte(standIn(name))})
		}
	}
	slices.SortFunc(m.secrets, func(a, b secret) int { return cmp.Compare(len(b.value), len(a.value)) })
	return m
}

func (m *masker) Write(p []byte) (int, error) {
	if len(m.secrets) == 0 {
		return m.out.Write(p)
	}
	m.held = append(m.held, p...)
	return len(p), m.flush(m.undecided())
}

// Close writes what was held back.
func (m *masker) Close() error { return m.flush(len(m.held)) }

// undecided returns where the longest end starts that could grow into a secret.
func (m *masker) undecided() int {
	for at := max(0, len(m.held)-len(m.secrets[0].value)+1); at < len(m.held); at++ {
		for _, s := range m.secrets {
			if len(s.value) > len(m.held)-at && bytes.HasPrefix(s.value, m.held[at:]) {
				return at
			}
		}
	}
	return len(m.held)
}

// flush writes what is held before end, and any secret that starts there.
func (m *masker) flush(end int) error {
	type match struct {
		at int
		secret
	}
	var matches []match
	for _, s := range m.secrets {
		for at := 0; ; at += len(s.value) {
			i := bytes.Index(m.held[at:], s.value)
			if at += i; i < 0 || at >= end {
				break
			}
			matches = append(matches, match{at, s})
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(a.at, b.at) })
	var replaced []byte
	done := 0
	for _, found := range matches {
		if found.at >= done {
			replaced = append(append(replaced, m.held[done:found.at]...), found.standIn...)
			done = found.at + len(found.value)
		}
	}
	end = max(end, done)
	_, err := m.out.Write(append(replaced, m.held[done:end]...))
	m.held = append(m.held[:0], m.held[end:]...)
	return err
}
