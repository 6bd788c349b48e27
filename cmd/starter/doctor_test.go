package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/harness/harness/harnesstest"
)

func TestDoctor(t *testing.T) {
	const key = "sk-not-to-be-shown"
	u := newUser(t, func(r harnesstest.Request) harnesstest.Reply {
		switch r.Model {
		case "chatty":
			return harnesstest.Say("ready")
		case "locked":
			return harnesstest.Fail(401, `{"error":{"message":"Incorrect API key provided: `+key+`"}}`)
		}
		return harnesstest.Call("report_ready", `{"word":"ready"}`)
	})
	u.env = append(u.env, "OPENAI_API_KEY="+key, "HARNESS_NOTIFY_WEBHOOK=https://chat.invalid/"+key)
	u.put(".harness/config.toml", "max-steps = 9\nallow = '*'")

	healthy, _ := u.run(0, "doctor")
	for _, want := range []string{
		`model +scripted +environment`, `max-steps +9 +.*config.toml`, `OPENAI_API_KEY +\(set\) +environment`,
		`note +settings +ignored allow`, `ok +tools`, `ok +window +128000`, `ok +host +not running`, `(ok|note) +sandbox`,
	} {
		assert.Regexp(t, want, healthy)
	}
	chatty, _ := u.run(1, "doctor", "--model", "chatty")
	assert.Regexp(t, `FAIL +tools`, chatty)
	locked, _ := u.run(1, "doctor", "--model", "locked")
	assert.Regexp(t, `FAIL +endpoint`, locked)
	assert.NotContains(t, healthy+chatty+locked, key)
}
