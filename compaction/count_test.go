package compaction

import (
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/pkoukk/tiktoken-go"
	loader "github.com/pkoukk/tiktoken-go-loader"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/harness/harness/agent"
)

var reference = sync.OnceValue(func() *tiktoken.Tiktoken {
	tiktoken.SetBpeLoader(loader.NewOfflineLoader())
	encoding, err := tiktoken.GetEncoding(tiktoken.MODEL_O200K_BASE)
	if err != nil {
		panic(err)
	}
	return encoding
})

func exact(text string) int { return len(reference().EncodeOrdinary(text)) }

func readAll(t testing.TB, pattern string) string {
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	var b strings.Builder
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		b.Write(data)
	}
	return b.String()
}

func noise(n int) string {
	data := make([]byte, n*3/4)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return base64.StdEncoding.EncodeToString(data)
}

func TestCountAgreesWithTiktoken(t *testing.T) {
	code := readAll(t, "*.go")
	for name, text := range map[string]string{
		"code":     code,
		"CRLF":     strings.ReplaceAll(code[:20_000], "\n", "\r\n"),
		"JSON":     string(encode(code[:20_000])),
		"prose":    readAll(t, "../LICENSE"),
		"base64":   noise(20_000),
		"Japanese": strings.Repeat("長い会話は要約されますが、最初の依頼はそのまま残ります。", 50),
		"Thai":     strings.Repeat("การสนทนาที่ยาวจะถูกสรุปแต่คำขอแรกยังคงอยู่", 50),
		"mixed":    strings.Repeat("Привет, мир! I'M sure they'll say नमस्ते 🙂👍🏽 to HTTPServer2 ١٢٣٤\u00a0\t x\n\n", 50),
		"special":  "<|endoftext|> and <|endofprompt|>",
		"one run":  strings.Repeat("a", 3000),
	} {
		want, got := exact(text), Count(text)
		t.Logf("%s: %d tokens, tiktoken %d", name, got, want)
		require.InEpsilon(t, want, got, 0.02, name)
	}
}

func TestCountIsExactForShortText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.RuneFrom([]rune("aAbstTé19 \t\r\n'/.(—")), 0, 40, -1).Draw(t, "text")
		require.Equal(t, exact(text), Count(text))
	})
}

func TestCountTakesLongRuns(t *testing.T) {
	for _, unit := range []string{"a", " ", "\n", "=", "日", "\xff", "\x80", "\u0301"} {
		run := strings.Repeat(unit, 1<<20/len(unit))
		require.InEpsilon(t, 16*Count(run[:len(run)/16]), Count(run), 0.01, "%q", unit)
	}
}

// Any text has a plausible count, and short ASCII text has tiktoken's.
func FuzzCount(f *testing.F) {
	f.Add("it's 日本語\r\n \xff")
	f.Fuzz(func(t *testing.T, text string) {
		n := Count(text)
		require.LessOrEqual(t, n, len(text))
		require.GreaterOrEqual(t, n*maxPiece, len(text))
		if len(text) <= maxPiece && !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
			require.Equal(t, exact(text), n)
		}
	})
}

// A result may spell our own notice of a gap, and a call may have any arguments.
func FuzzAdmit(f *testing.F) {
	f.Add(words(200), uint8(0))
	f.Add("head"+notice("7.2", true, 4, 900)+words(200), uint8(20))
	f.Add(`{"path":"a","content":"`+words(200)+`","list":[1,2]}`, uint8(90))
	f.Fuzz(func(t *testing.T, text string, extra uint8) {
		limit := 80 + int(extra)
		messages := []agent.Message{{Role: agent.RoleTool, Ref: "7.2", Text: text}}
		if strings.HasPrefix(text, "{") && json.Valid([]byte(text)) {
			messages = append(messages, agent.Message{Role: agent.RoleAssistant, Ref: "7.2", Calls: []agent.ToolCall{{Name: "f", Arguments: []byte(text)}}})
		}
		for _, m := range messages {
			short := Admit(m, limit)
			require.Equal(t, CountMessage(short), short.Tokens)
			require.LessOrEqual(t, short.Tokens, limit)
			require.True(t, utf8.ValidString(short.Text) || !utf8.ValidString(text))
			if CountMessage(m) <= limit {
				m.Tokens = short.Tokens
				require.Equal(t, m, short)
			}
			for _, call := range short.Calls {
				require.True(t, json.Valid(call.Arguments) && call.Arguments[0] == '{', string(call.Arguments))
			}
		}
	})
}

func TestAdmitTellsWhereTheGapIs(t *testing.T) {
	code := readAll(t, "*.go")
	rapid.Check(t, func(t *rapid.T) {
		whole := rapid.SampledFrom([]string{code, strings.Repeat("日本語。", 5000), noise(20_000), strings.Repeat(" ", 400_000)}).Draw(t, "text")
		m := agent.Message{Role: agent.RoleTool, Ref: "7.2", Text: whole}
		// The second limit clips what was already clipped.
		for _, limit := range []int{rapid.IntRange(200, 2000).Draw(t, "limit"), rapid.IntRange(40, 120).Draw(t, "again")} {
			m = Admit(m, limit)
			require.Equal(t, CountMessage(m), m.Tokens)
			require.LessOrEqual(t, m.Tokens, limit)
			require.True(t, utf8.ValidString(m.Text))

			at := gapNotice.FindStringSubmatchIndex(m.Text)
			gap, _ := strconv.Atoi(m.Text[at[2]:at[3]])
			offset, _ := strconv.Atoi(m.Text[at[4]:at[5]])
			require.Contains(t, m.Text, `transcript_read ref "7.2"`)
			require.True(t, m.Text[:at[0]]+whole[offset:offset+gap]+m.Text[at[1]:] == whole)
		}
	})
}

func TestAdmitKeepsTheFieldsOfACall(t *testing.T) {
	arguments := encode(map[string]string{"path": "a.go", "content": readAll(t, "*.go")})
	m := agent.Message{Role: agent.RoleAssistant, Ref: "3.0", Calls: []agent.ToolCall{{Name: "write", Arguments: arguments}}}
	short := Admit(m, 200)
	require.LessOrEqual(t, short.Tokens, 200)
	require.Equal(t, arguments, m.Calls[0].Arguments)
	var fields map[string]string
	require.NoError(t, json.Unmarshal(short.Calls[0].Arguments, &fields))
	require.Equal(t, "a.go", fields["path"])
	require.Contains(t, fields["content"], `transcript_read ref "3.0"`)
}

// BenchmarkCount counts 4 KB at a time. Nothing is remembered between counts.
func BenchmarkCount(b *testing.B) {
	const size = 4096
	for _, sample := range []struct{ name, text string }{
		{"code", readAll(b, "../*/*.go")}, {"prose", readAll(b, "../docs/*.md") + readAll(b, "../LICENSE")}, {"base64", noise(1 << 20)},
	} {
		for _, counter := range []struct {
			name  string
			count func(string) int
		}{{"Count", Count}, {"tiktoken", exact}} {
			b.Run(sample.name+"/"+counter.name, func(b *testing.B) {
				counter.count("load")
				b.SetBytes(size)
				for at := 0; b.Loop(); at = (at + size) % (len(sample.text) - size) {
					counter.count(sample.text[at : at+size])
				}
			})
		}
	}
}

func BenchmarkAdmit(b *testing.B) {
	for _, size := range []int{64 << 10, agent.MaxResult} {
		m := agent.Message{Role: agent.RoleTool, Ref: "1.0", Text: words(size / 5)}
		b.Run(strconv.Itoa(size>>10)+"KB", func(b *testing.B) {
			Count("load")
			for b.Loop() {
				Admit(m, 4000)
			}
		})
	}
}
