package edit_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/harness/harness/internal/edit"
)

func TestPage(t *testing.T) {
	long := strings.Repeat("x", 64<<10-1) // its CRLF straddles two reads
	for _, c := range []struct {
		content string
		want    edit.Range
		page    string
	}{
		{"", edit.Range{}, "[The file is empty.]"},
		{"\ufeffa\r\ncaf\xe9", edit.Range{}, "1\ta\n2\tcaf\ufffd\n"},
		{"\xff\xfea\x00\r\x00\n\x00", edit.Range{}, "1\ta\n"},
		{"a\nb\nc\n", edit.Range{Offset: 2, Limit: 1}, "2\tb\n[More lines follow. Go on with offset=3.]"},
		{"a\nb\n", edit.Range{Offset: 2, Limit: 1}, "2\tb\n"},
		{long + "\r\nb", edit.Range{Column: len(long)}, "1\tx\n2\tb\n"},
		{"a\n", edit.Range{Offset: 2}, "offset 2 is past the end: the file has 1 lines"},
		{"a\n", edit.Range{Column: 3}, "column 3 is past the end: line 1 has 1 bytes"},
		{"a\n", edit.Range{Offset: -1}, "offset, limit and column must not be negative"},
		{"a\x00", edit.Range{}, edit.ErrBinary.Error()},
	} {
		page, err := edit.Page(strings.NewReader(c.content), c.want, 100)
		if err != nil {
			page = err.Error()
		}
		require.Equal(t, c.page, page)
	}
}

func TestFollowingPagesYieldsTheWholeText(t *testing.T) {
	goOn := regexp.MustCompile(`Go on with offset=(\d+)(?:, column=(\d+))?`)
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(rapid.StringOfN(rapid.SampledFrom([]rune("a é世😀")), 0, 60, -1), 1, 20).Draw(t, "lines")
		ending := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending")
		size, want := rapid.IntRange(16, 200).Draw(t, "size"), edit.Range{Limit: rapid.IntRange(0, 3).Draw(t, "limit")}
		got := make([]string, len(lines))
		for {
			page, err := edit.Page(strings.NewReader(strings.Join(lines, ending)+ending), want, size)
			require.NoError(t, err)
			require.LessOrEqual(t, len(page), size+120)
			for row := range strings.SplitSeq(page, "\n") {
				if number, text, ok := strings.Cut(row, "\t"); ok {
					n, _ := strconv.Atoi(number)
					got[n-1] += text
				}
			}
			next := goOn.FindStringSubmatch(page)
			if next == nil {
				break
			}
			want.Offset, _ = strconv.Atoi(next[1])
			want.Column, _ = strconv.Atoi(next[2])
		}
		require.Equal(t, lines, got)
	})
}

func search(t require.TestingT, expr, content string) (matches []edit.Match) {
	p, err := edit.Compile(expr)
	require.NoError(t, err)
	require.NoError(t, p.Search(strings.NewReader(content), func(m edit.Match) bool {
		matches = append(matches, m)
		return true
	}))
	return matches
}

func TestSearchAgreesWithThePlainExpression(t *testing.T) {
	atoms := rapid.SampledFrom([]string{"a", "B", "zq", "é", "世", "@", ".", "^", "$", "|", "a*", "b+", "(ab|Z)", "(a|)", "(ab){0,2}", "(qa){2}", "[ab]", `\b`, `\B`, `\w{2}`, `\s*`, "[^a]", "(?s:.)", "(?m:^)", "(?-i:A)"})
	rapid.Check(t, func(t *rapid.T) {
		expr := strings.Join(rapid.SliceOfN(atoms, 1, 4).Draw(t, "atoms"), "")
		letters := rapid.SampledFrom([]string{"aAbBzZq@` ", "aAbBzZqéÉ世@` "}).Draw(t, "letters")
		lines := rapid.SliceOfN(rapid.StringOf(rapid.SampledFrom([]rune(letters))), 1, 30).Draw(t, "lines")
		re := regexp.MustCompile("(?i)" + expr)
		var want, got []int
		for i, line := range lines {
			if re.MatchString(line) {
				want = append(want, i+1)
			}
		}
		for _, m := range search(t, expr, "\ufeff"+strings.Join(lines, "\r\n")+"\r\n") {
			got = append(got, m.Line)
		}
		require.Equal(t, want, got)
	})
}

func TestSearchWithMoreStatesThanAreKept(t *testing.T) {
	var content strings.Builder
	for i := range 1 << 13 {
		fmt.Fprintf(&content, "%013b\n", i)
	}
	matches := search(t, `1[01]{12}$`, content.String())
	require.Len(t, matches, 1<<12)
	require.Equal(t, edit.Match{Line: 1<<12 + 1, Text: "1000000000000"}, matches[0])
}

func TestSearchAcrossChunks(t *testing.T) {
	filler := strings.Repeat("some line\n", 300_000)
	require.Equal(t, []edit.Match{{Line: 300_001, Text: "Needle"}, {Line: 600_002, Text: "needle"}}, search(t, "needle", filler+"Needle\n"+filler+"needle"))

	// The match straddles the end of the first chunk, in a line that matches twice.
	before := 1<<20 - 3
	matches := search(t, "needle", strings.Repeat("x", before)+"needle"+strings.Repeat("x", 2<<20)+"needle\nneedle")
	require.Len(t, matches, 2)
	require.Contains(t, matches[0].Text, fmt.Sprintf("from column %d] %sneedle", before-80+1, strings.Repeat("x", 80)))
	require.Less(t, len(matches[0].Text), 300)
	require.Equal(t, edit.Match{Line: 2, Text: "needle"}, matches[1])
}

func TestSearchEncodingsAndErrors(t *testing.T) {
	require.Equal(t, []edit.Match{{Line: 2, Text: "b"}}, search(t, "^b$", "\xff\xfea\x00\n\x00b\x00"))
	p, err := edit.Compile("a")
	require.NoError(t, err)
	require.ErrorIs(t, p.Search(strings.NewReader("a\x00"), nil), edit.ErrBinary)
	for _, expr := range []string{"", "f(", "(?=a)", strings.Repeat("a", 1001)} {
		_, err := edit.Compile(expr)
		require.ErrorContains(t, err, "regex_pattern")
	}
}
