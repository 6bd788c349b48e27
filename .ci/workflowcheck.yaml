# Functions whose results are deterministic, although their insides are not.
decls:
  # They keep caches and pools of buffers. Fprintf only ever gets a strings.Builder.
  encoding/json.Marshal: false
  encoding/json.Unmarshal: false
  (*encoding/json.Decoder).Decode: false
  fmt.Fprintf: false
  # One sorts what it finds in a map, and the other only builds a map.
  (github.com/harness/harness/agent.State).With: false
  (github.com/harness/harness/agent.State).Todos: false
  # It is a decode that refuses unknown fields and trailing data.
  github.com/harness/harness/signals.Decode: false
