package demo

import (
	"strings"
	"time"

	"github.com/harness/harness/harnesstest"
)

const (
	session = "demo"
	task    = "Send this month's invoices"
	// ledger gets a line for each invoice, so a repeat would show.
	ledger = "sent.log"
)

var invoices = []string{"INV-101", "INV-102", "INV-103", "INV-104", "INV-105"}

// workspace is the scratch folder's content.
var workspace = map[string]string{
	"invoices.txt": strings.Join(invoices, "\n") + "\n",
	"send.sh": `set -e
while read -r invoice; do
	echo "sent $invoice"
	echo "$invoice" >>` + ledger + `
	sleep 0.8
done <"$1"
`,
}

// script plays the model. It looks only at whether the command got to its end.
func script(r harnesstest.Request) harnesstest.Reply {
	say := func(text string, calls ...harnesstest.Reply) harnesstest.Reply {
		return harnesstest.Calls(append([]harnesstest.Reply{harnesstest.Say(text)}, calls...)...).Slow(30 * time.Millisecond)
	}
	sent := false
	for _, m := range r.Messages {
		sent = sent || strings.Contains(m.Text, "sent "+invoices[len(invoices)-1])
	}
	switch step := r.Step(); {
	case step == 0:
		return say("First a plan.",
			harnesstest.Call("todos_add", `{"todos":[{"title":"Find the open invoices"},{"title":"Send each of them once"}]}`),
			harnesstest.Call("file_access_read", `{"file_name":"invoices.txt"}`))
	case step == 1:
		return say("Five are open. Sending them cannot be undone.",
			harnesstest.Call("todos_complete", `{"items":[{"id":1}]}`),
			harnesstest.Call("run_shell", `{"command":"sh send.sh invoices.txt"}`))
	case step == 2 && sent:
		return harnesstest.Call("todos_complete", `{"items":[{"id":2}]}`)
	case step == 2:
		return harnesstest.Call("todos_remove", `{"ids":[2]}`)
	case sent:
		return say("All five invoices are sent.")
	}
	return say("The invoices were not sent.")
}
