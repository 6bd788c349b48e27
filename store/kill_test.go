package store

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
)

const writerTarget = "STORE_TEST_WRITER_TARGET"

func TestMain(m *testing.M) {
	if target := os.Getenv(writerTarget); target != "" {
		log.Fatal(writeUntilKilled(context.Background(), target, os.Args[1]))
	}
	os.Exit(m.Run())
}

// writeUntilKilled prints the number of each step once it is stored.
func writeUntilKilled(ctx context.Context, target, id string) error {
	db, err := Open(ctx, target)
	if err != nil {
		return err
	}
	r, err := db.Create(ctx, agent.Record{ID: id})
	for seq := 1; err == nil; seq++ {
		if err = step(ctx, db, r.Key, seq, "result"); err == nil {
			_, err = fmt.Println(seq)
		}
	}
	return err
}

// testKill starts processes together on a new store, and kills them as they write.
func testKill(t *testing.T, target string) {
	writers, outputs := make([]*exec.Cmd, 4), make([]io.Reader, 4)
	for i := range writers {
		cmd := exec.CommandContext(t.Context(), os.Args[0], strconv.Itoa(i))
		cmd.Env, cmd.Stderr = append(os.Environ(), writerTarget+"="+target), os.Stderr
		out, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		writers[i], outputs[i] = cmd, out
	}
	acknowledged := make([]int, len(writers))
	for i, cmd := range writers {
		for lines := bufio.NewScanner(outputs[i]); lines.Scan(); {
			if acknowledged[i]++; acknowledged[i] == 20 {
				require.NoError(t, cmd.Process.Kill())
			}
		}
		require.Error(t, cmd.Wait())
		require.GreaterOrEqual(t, acknowledged[i], 20)
	}

	db := open(t, target)
	for i, want := range acknowledged {
		r, err := db.Find(t.Context(), strconv.Itoa(i))
		require.NoError(t, err)
		assert.Contains(t, []int{want, want + 1}, r.Head)
		entries := number(t, db, fmt.Sprintf(`SELECT count(*) FROM entries WHERE key = '%s'`, r.Key))
		assert.Equal(t, []int{r.Head, r.Head}, []int{entries, r.Usage.Steps})
	}
}
