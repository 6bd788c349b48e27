package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/harness/harness/model"
)

// rank orders the layers, lowest first.
type rank int

const (
	rankUser rank = iota
	rankProject
	rankDotenv
	rankEnvironment
	rankFlag
)

// said is what each layer gives for one choice, such as the endpoint.
type said [rankFlag + 1]string

// top returns the layer that decides, or -1 if all are silent.
func (s said) top() rank {
	r := rankFlag
	for r >= 0 && s[r] == "" {
		r--
	}
	return r
}

// mends reports whether the layer that decides has changed its word since old.
func (s said) mends(old said) bool { return s.top() >= 0 && s[s.top()] != old[s.top()] }

// hear notes what a layer has set of the endpoint and the model. An endpoint
// and a base URL are two ways to say one thing, so the higher layer's wins.
func (c *Config) hear(l layer) {
	set := func(key string) bool { return c.Source(key) == l.source }
	if set("base-url") && !set("endpoint") {
		c.Endpoint, c.sources["endpoint"] = "", nil
	}
	if set("base-url") {
		c.endpointSaid[l.rank] = c.Endpoint + " " + c.BaseURL
	} else if set("endpoint") {
		c.endpointSaid[l.rank] = c.Endpoint
	}
	if set("model") {
		c.modelSaid[l.rank] = c.Session.Model
	}
}

// takeEndpointModel lets a named endpoint's model beat one from a lower layer,
// which was meant for another endpoint.
func (c *Config) takeEndpointModel() {
	top := c.endpointSaid.top()
	if own := c.Endpoints[c.Endpoint].Model; own != "" && top > c.modelSaid.top() {
		c.Session.Model, c.modelSaid[top] = own, own
		c.sources["model"] = []string{"endpoints." + c.Endpoint}
	}
}

// Model returns the endpoint in effect, with its key and default model.
func (c *Config) Model() (model.Config, error) {
	cfg, named := c.Endpoints[c.Endpoint]
	switch {
	case cfg.APIKey != "":
		return cfg, fmt.Errorf("endpoints.%s: keep the key in a variable, and name that with api-key-env", c.Endpoint)
	case !named && c.Endpoint != "" && !strings.Contains(c.Endpoint, "://") && !slices.Contains(model.Presets(), strings.ToLower(c.Endpoint)):
		all := slices.Concat(slices.Sorted(maps.Keys(c.Endpoints)), model.Presets())
		return cfg, fmt.Errorf("unknown endpoint %.40q: give a URL such as http://localhost:1234/v1, or one of %s", c.Endpoint, strings.Join(all, ", "))
	case cfg.Endpoint == "" && (cfg.BaseURL == "" || slices.Contains(model.Presets(), c.Endpoint)):
		cfg.Endpoint = c.Endpoint
	}
	if source := c.Source("endpoint"); source == c.Source("base-url") && strings.HasSuffix(source, ".toml") {
		cfg.BaseURL = c.BaseURL
	}
	cfg.Model = cmp.Or(c.Session.Model, cfg.Model)
	cfg.Temperature = cmp.Or(cfg.Temperature, c.Temperature)
	cfg.ReasoningEffort = cmp.Or(cfg.ReasoningEffort, c.ReasoningEffort)

	full := cfg.WithEnv(c.Getenv)
	client, err := model.New(full)
	if err == nil && named && cfg.APIKeyEnv == "" && client.Preset() == "" {
		full.APIKey, full.APIKeyEnv = "", "" // a server of the user's own gets only a key that is named for it
	}
	return full, err
}
