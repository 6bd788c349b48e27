package job

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"
)

// Keep is how many bytes are kept of each end of a stream.
const Keep = 1 << 20

// A spool file holds the stream's length, its head, and a ring for its tail. The
// ring has slack, so that a write in progress spoils nothing that is being read.
const (
	headerSize = 8
	ringSize   = Keep + 256<<10
)

// maxLive is the most bytes of a stream that one poll shows.
const maxLive = 32 << 10

// locate returns where a position of the stream lies in the file, and how many
// bytes can follow it there.
func locate(pos int64) (offset, room int64) {
	if pos >= Keep {
		pos = Keep + (pos-Keep)%ringSize
	}
	return headerSize + pos, Keep + ringSize - pos
}

// spool keeps a stream of any length in a file of bounded size. A full disk must
// not stall the command, so a write never fails: err has the first fault.
type spool struct {
	file   *os.File
	length int64
	err    error
}

func createSpool(path string) (*spool, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	return &spool{file: file}, err
}

func (s *spool) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0 && s.err == nil; {
		offset, room := locate(s.length)
		var n int
		n, s.err = s.file.WriteAt(rest[:min(room, int64(len(rest)))], offset)
		rest, s.length = rest[n:], s.length+int64(n)
	}
	if s.err == nil {
		_, s.err = s.file.WriteAt(binary.BigEndian.AppendUint64(nil, uint64(s.length)), 0)
	}
	return len(p), nil
}

// readFrom returns a spool's stream from pos on, and its length. Of more than
// head+tail bytes, the middle gives way to a note. A missing spool is empty.
func readFrom(path string, pos, head, tail int64) (text string, length int64) {
	file, err := os.Open(path)
	if err != nil {
		return "", pos
	}
	defer func() { _ = file.Close() }()
	var header [headerSize]byte
	if _, err := file.ReadAt(header[:], 0); err != nil {
		return "", pos
	}
	length = int64(binary.BigEndian.Uint64(header[:]))
	var out strings.Builder
	copyTo := func(end int64) {
		for pos < end {
			offset, room := locate(pos)
			n := min(room, end-pos)
			if _, err := io.CopyN(&out, io.NewSectionReader(file, offset, n), n); err != nil {
				out.WriteString("\n[some output was lost]\n")
			}
			pos += n
		}
	}
	if dropped := length - pos - head - tail; dropped > 0 {
		copyTo(pos + head)
		fmt.Fprintf(&out, "\n[%d bytes dropped]\n", dropped)
		pos += dropped
	}
	copyTo(length)
	return out.String(), length
}

func readSpool(path string) string {
	text, _ := readFrom(path, 0, Keep, Keep)
	return strings.ToValidUTF8(text, "\uFFFD")
}

// view follows a spool. It skips ahead rather than fall behind.
type view struct {
	path string
	pos  int64
}

// copyTo writes what is new, and until the last call holds back half a character.
func (v *view) copyTo(w io.Writer, last bool) {
	var text string
	text, v.pos = readFrom(v.path, v.pos, 0, maxLive)
	for n := 1; !last && n < utf8.UTFMax && n <= len(text); n++ {
		if !utf8.FullRuneInString(text[len(text)-n:]) {
			text, v.pos = text[:len(text)-n], v.pos-int64(n)
			break
		}
	}
	if text != "" {
		_, _ = io.WriteString(w, strings.ToValidUTF8(text, "\uFFFD")) // a viewer's fault is not the command's
	}
}
