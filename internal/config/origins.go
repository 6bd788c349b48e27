package config

import (
	"cmp"
	"iter"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Origin is a setting that is not at its default.
type Origin struct{ Key, Value, Source string }

// Origins lists what has been set and where, without keys or the secrets that
// a URL may hold.
func (c *Config) Origins() []Origin {
	var all []Origin
	for _, s := range c.table() {
		if c.sources[s.key] == nil {
			continue
		}
		value := strings.Join(s.value.texts(), ", ")
		switch s.key {
		case "notify-webhook": // whose path is commonly its secret
			u, _ := url.Parse(value)
			value = cmp.Or(u, &url.URL{}).Host + "/..."
		case "store", "base-url", "endpoint":
			value = bareURL(value)
		}
		all = append(all, Origin{s.key, value, c.Source(s.key)})
	}
	add := func(key string, names iter.Seq[string]) {
		if c.sources[key] != nil {
			all = append(all, Origin{key, strings.Join(slices.Sorted(names), ", "), c.Source(key)})
		}
	}
	add("endpoints", maps.Keys(c.Endpoints))
	add("prices", maps.Keys(c.Prices))
	add("modes", maps.Keys(c.Modes))
	for _, name := range slices.Sorted(maps.Keys(c.env)) {
		if c.env[name] == "" || !ours(name) || hasPrefix(name, "HARNESS_", "OPENAI_BASE_URL") {
			continue
		}
		source := FromEnvironment
		if c.dotenv[name] {
			source = filepath.Join(c.Project.Dir, EnvFile)
		}
		value := "(set)"
		if address.MatchString(name) {
			value = bareURL(c.env[name])
		}
		all = append(all, Origin{name, value, source})
	}
	return all
}

// address matches the names of variables that say where something is.
var address = regexp.MustCompile(`_(URL|ENDPOINT|ADDRESS|NAMESPACE|PROFILE|PATH|FILE)$`)

// bareURL drops the parts of an address that may hold a secret.
func bareURL(text string) string {
	if u, err := url.Parse(text); err == nil && u.Host != "" {
		return u.Scheme + "://" + u.Host + u.Path
	} else if strings.ContainsAny(text, "@=") {
		return "(set)"
	}
	return text
}
