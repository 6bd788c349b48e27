package shell

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/harness/harness/agent"
)

// BaseEnv returns the names of the variables that every command gets. None holds
// a key or a proxy's address, which may have a password in it.
func BaseEnv() []string {
	return strings.Fields(`
		PATH HOME USER LOGNAME TMPDIR TZ LANG LANGUAGE LC_ALL LC_CTYPE LC_COLLATE LC_MESSAGES
		XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME
		SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE PIP_CERT
		GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL
		GOROOT GOPATH GOBIN GOCACHE GOMODCACHE GOFLAGS GOTOOLCHAIN GOPRIVATE CGO_ENABLED
		CARGO_HOME RUSTUP_HOME JAVA_HOME DOTNET_ROOT NVM_DIR NODE_PATH PYENV_ROOT VIRTUAL_ENV CONDA_PREFIX
		CC CXX PKG_CONFIG_PATH SDKROOT DEVELOPER_DIR`)
}

type environ map[string]string

func environOf(pairs []string) environ {
	env := environ{}
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok {
			env[name] = value
		}
	}
	return env
}

func (e environ) with(more environ) environ {
	all := maps.Clone(e)
	maps.Copy(all, more)
	return all
}

func (e environ) pairs() []string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(e)) {
		pairs = append(pairs, name+"="+e[name])
	}
	return pairs
}

func (c Config) lookUp(s *agent.Session, names []string) environ {
	getenv := os.Getenv
	if c.Getenv != nil {
		getenv = func(name string) string { return c.Getenv(s, name) }
	}
	env := environ{}
	for _, name := range names {
		if value := getenv(name); value != "" {
			env[name] = value
		}
	}
	return env
}

// baseEnv is what a session's first command starts with, apart from secrets.
func (c Config) baseEnv(s *agent.Session) environ {
	defaults := environ{
		"PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
		// Nobody is there to page, edit or type a password.
		"TERM": "dumb", "PAGER": "cat", "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0",
	}
	return defaults.with(c.lookUp(s, BaseEnv())).with(environOf(c.Env))
}

func (c Config) secrets(s *agent.Session) environ { return c.lookUp(s, s.Settings.PassEnv) }
