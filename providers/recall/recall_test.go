package recall_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/compaction"
	"github.com/harness/harness/internal/providertest"
	"github.com/harness/harness/providers/recall"
	"github.com/harness/harness/store"
)

const window = 8192

// session returns a driver whose transcript has one entry for each message.
func session(t *testing.T, messages ...agent.Message) *providertest.Driver {
	db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	r, err := db.Create(t.Context(), agent.Record{ID: "one"})
	require.NoError(t, err)
	for i, m := range messages {
		_, err := db.Append(t.Context(), r.Key, agent.Entry{Seq: i + 1, Messages: []agent.Message{m}})
		require.NoError(t, err)
	}
	d := providertest.New(t, recall.New())
	d.Session = &agent.Session{Key: r.Key, Store: db, Head: len(messages), Settings: agent.Settings{ContextWindow: window}}
	return d
}

func TestPagesAddUpToTheOriginal(t *testing.T) {
	original := strings.Repeat("日本語 and 🙂\n", 1000)
	d := session(t, agent.Message{Role: agent.RoleTool, Text: original})
	footer := regexp.MustCompile(`\n\[(?:end of message|\d+ bytes in all; go on with offset (\d+))\]$`)
	got := ""
	for offset := "0"; offset != ""; {
		page := d.OK("transcript_read", `{"ref":"1.0","offset":`+offset+`}`).Text
		assert.True(t, utf8.ValidString(page))
		assert.Less(t, compaction.Count(page), window/10)
		end := footer.FindStringSubmatch(page)
		got, offset = got+strings.TrimSuffix(page, end[0]), end[1]
	}
	assert.Equal(t, original, got)
	assert.True(t, strings.HasPrefix(d.OK("transcript_read", `{"ref":"1.0","offset":4}`).Text, "本"))
}

func TestBadArguments(t *testing.T) {
	d := session(t, agent.Message{Text: "short"})
	for _, ref := range []string{"", "1", "0.0", "2.0", "1.1", "1.-1", "a.b", "1.0.0"} {
		d.Fails("transcript_read", fmt.Sprintf(`{"ref":%q}`, ref), "no message has the ref")
	}
	d.Fails("transcript_read", `{"ref":"1.0","offset":6}`, "from 0 to 5")
	d.Fails("transcript_read", `{"ref":"1.0","offset":-1}`, "from 0 to 5")
	d.Fails("transcript_search", `{"query":" "}`, "query must be")
}

func TestAMatchLeadsToItsText(t *testing.T) {
	d := session(t,
		agent.Message{Role: agent.RoleTool, Tool: "run_shell", Text: strings.Repeat("İ", 5000) + " NÉEDLE(1) found"},
		agent.Message{Role: agent.RoleAssistant, Calls: []agent.ToolCall{{Name: "write", Arguments: []byte(`{"a":"néedle(1)"}`)}}},
		agent.Message{Role: agent.RoleAssistant, Calls: []agent.ToolCall{{Name: "transcript_search", Arguments: []byte(`{"query":"néedle(1)"}`)}}},
		agent.Message{Role: agent.RoleTool, Tool: "transcript_search", Text: "néedle(1)"},
	)
	found := regexp.MustCompile(`ref (\S+) offset (\d+)`).FindAllStringSubmatch(d.OK("transcript_search", `{"query":"Néedle(1)"}`).Text, -1)
	require.Len(t, found, 2)
	for i, want := range []string{`write {"a":"néedle(1)"}`, "NÉEDLE(1) found"} {
		assert.Contains(t, d.OK("transcript_read", fmt.Sprintf(`{"ref":%q,"offset":%s}`, found[i][1], found[i][2])).Text, want)
	}
	assert.Contains(t, d.OK("transcript_search", `{"query":"n.*dle"}`).Text, "No matches")
}

func TestSearchPagesBackThroughEveryMatch(t *testing.T) {
	messages := make([]agent.Message, 150)
	for i := range messages {
		messages[i] = agent.Message{Role: agent.RoleUser, Text: "a needle"}
	}
	d, next := session(t, messages...), len(messages)
	for before := []string{"", "0"}; before != nil; {
		page := d.OK("transcript_search", `{"query":"needle","before":`+before[1]+`}`).Text
		assert.Less(t, compaction.Count(page), window/10)
		for _, ref := range regexp.MustCompile(`ref (\d+)`).FindAllStringSubmatch(page, -1) {
			require.Equal(t, fmt.Sprint(next), ref[1])
			next--
		}
		before = regexp.MustCompile(`set before to (\d+)`).FindStringSubmatch(page)
	}
	assert.Zero(t, next)
}
