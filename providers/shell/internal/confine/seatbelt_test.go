package confine

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSeatbelt(t *testing.T) {
	policy := Policy{NoNetwork: true, Writable: []string{`/w "x")`}, Frozen: []string{"/w/hooks"}, Hidden: []string{"/w/.env"}}
	assert.Equal(t, []string{
		"/usr/bin/sandbox-exec", "-D", `WRITABLE_0=/w "x")`, "-D", "FROZEN_0=/w/hooks", "-D", "HIDDEN_0=/w/.env",
		"-p", seatbeltBase + `(allow file-write* (subpath (param "WRITABLE_0")))
(deny file-write* (subpath (param "FROZEN_0")))
(deny file-read-data file-write* (subpath (param "HIDDEN_0")))
(deny network*)
`}, policy.Seatbelt())
}
