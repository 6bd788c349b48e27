package parse

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
)

var (
	here  = Context{Shell: "bash", Workspace: "/w", Dir: "/w"}
	rules = agent.Rules{
		Allow: []agent.Rule{"t(ls*)", "t(echo *)", "t(cd *)", "t(go test *)", "t(timeout *)", "t(env *)", "t(CGO_ENABLED=*)", "t(> logs/*)"},
		Deny:  []agent.Rule{"t(git push *)"},
	}
	verdicts = map[string][]string{
		"allowed": {
			"ls", "ls *.go | ls", "go test ./... 2>&1 >/dev/null", `echo "$HOME" $? $((1+2))`, "CGO_ENABLED=0 go test .",
			"timeout -k 1 5 go test .", "echo x >> ./logs/a", "ls < in", "echo <<'E'\n$(git push)\nE", "echo 'git push' # git push",
		},
		"unmatched": {
			"lsof", "ls && rm f", "echo x > f", "echo x &> f", "echo x >& f", "echo x > logs/../f", "ls <> f", "echo $(rm f)", "ls < /dev/tcp/h/1",
			"PATH=. ls", "LD_PRELOAD=x ls", "env PATH=. ls", "export PATH=.; ls", "for PATH in .; do ls; done", "timeout 5 rm f", "./ls",
		},
		"opaque": {
			"$x push", "git $x", "git {push,}", "git pus?", `git $'\x70ush'`, "ls() { :; }; ls", "echo ${PATH:=.}", "echo $((x))", "echo ${x@P}",
			"echo x | sh", "sh /dev/stdin", "xargs git", "env -S 'git push'", "ls > $f", "cd /; echo > logs/a", "ls #\r\nls", "printf -v PATH .", `eval "$x"`,
		},
		"denied": {
			"git push", `g"i"t pu\sh`, "gi\\\nt push", "ls; /usr/bin/git push", "echo `git push`", "ls <(git push)", "echo <<E\n$(git push)\nE",
			"A=1 git push", "env -i A=1 git push", "sudo -u x nice -n5 git push", "xargs -n1 git push", "eval 'git push'", "time git push",
			`bash -eo pipefail -c "sh -c 'git push'"`, `find . -exec git push \;`, "trap 'git push' EXIT", "f() { git push; }", "echo ${a:-$(git push)}",
			"echo ${a:$(git push)}", "command git push",
		},
	}
)

func TestVerdicts(t *testing.T) {
	for want, commands := range verdicts {
		for _, command := range commands {
			subjects, err := Subjects(command, here)
			require.NoError(t, err, command)
			target, got := agent.Target{Tool: "t", Subjects: subjects}, "unmatched"
			if _, denied := rules.Denies(target); denied {
				got = "denied"
			} else if rules.Asks(target) {
				got = "opaque"
			} else if rules.Allows(target) {
				got = "allowed"
			}
			assert.Equal(t, want, got, "%q: %v", command, subjects)
		}
	}
}

func FuzzSubjects(f *testing.F) {
	for _, commands := range verdicts {
		for _, command := range commands {
			f.Add(command)
		}
	}
	f.Fuzz(func(t *testing.T, command string) {
		subjects, err := Subjects("git push\n"+command, here)
		if err == nil {
			_, denied := rules.Denies(agent.Target{Tool: "t", Subjects: subjects})
			require.True(t, denied)
		}
	})
}
