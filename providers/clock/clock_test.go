package clock_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/internal/providertest"
	"github.com/harness/harness/providers/clock"
)

func TestCurrentTime(t *testing.T) {
	before := time.Now().Truncate(time.Second)
	stamp, rest, _ := strings.Cut(providertest.New(t, clock.New()).OK("current_time", `{}`).Text, " ")
	told, err := time.Parse(time.RFC3339, stamp)
	require.NoError(t, err)
	require.WithinRange(t, told, before, time.Now())
	require.Contains(t, rest, told.Weekday().String())
}
