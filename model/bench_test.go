package model_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/model"
)

// BenchmarkComplete sets a step, whose last call and 4 KB result are new, against
// a bare POST of the same bytes. The two take turns, and medians are reported,
// so that a busy machine slows both alike.
func BenchmarkComplete(b *testing.B) {
	for _, api := range []model.API{model.Chat, model.Responses} {
		for _, tokens := range []int{32_000, 1_050_000} {
			b.Run(fmt.Sprintf("%s/%d", api, tokens), func(b *testing.B) { benchmarkStep(b, api, tokens) })
		}
	}
}

func benchmarkStep(b *testing.B, api model.API, tokens int) {
	step := func(i int) []agent.Message {
		id := fmt.Sprint("old_", i)
		return []agent.Message{
			{Role: agent.RoleAssistant, Calls: []agent.ToolCall{{ID: id, Name: "read", Arguments: []byte(`{"path":"main.go"}`)}}},
			result(id, strings.Repeat("\tif err := run(ctx, \"some argument\", limit); err != nil { return }\n", 60)),
		}
	}
	req := ask()
	req.Conversation = b.Name()
	for i := range tokens / 1000 {
		req.Messages = append(req.Messages, step(i)...)
	}
	bodies := make(chan []byte, 1)
	client, server := serve(b, model.Config{API: api}, func(r harnesstest.Request) harnesstest.Reply {
		if r.Seq == 0 {
			bodies <- slices.Clone(r.Body)
		}
		return harnesstest.Call("read", `{"path":"main.go"}`)
	}, harnesstest.Unparsed())
	complete(b, client, req)
	body, url := <-bodies, server.URL+map[model.API]string{model.Chat: "/chat/completions", model.Responses: "/responses"}[api]

	var ours, bare []time.Duration
	for i := tokens; b.Loop(); i++ {
		copy(req.Messages[len(req.Messages)-2:], step(i))
		start := time.Now()
		complete(b, client, req)
		ours = append(ours, time.Since(start))

		start = time.Now()
		res, err := http.Post(url, "application/json", bytes.NewReader(body))
		require.NoError(b, err)
		_, err = io.Copy(io.Discard, res.Body)
		require.NoError(b, err)
		require.NoError(b, res.Body.Close())
		bare = append(bare, time.Since(start))
	}
	median := func(times []time.Duration) float64 {
		slices.Sort(times)
		return times[len(times)/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(body))/1e6, "body-MB")
	b.ReportMetric(median(bare), "post-ms")
	b.ReportMetric(median(ours)-median(bare), "added-ms")
	b.ReportMetric(median(ours)/median(bare), "x-post")
}
