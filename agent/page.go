package agent

// PageSize is how many bytes of text a tool or a note should give the model at
// once: about a sixth of the context window, at three bytes a token. A window
// that is not known counts as 128,000 tokens.
func (s Settings) PageSize() int {
	window := s.ContextWindow
	if window <= 0 {
		window = 128_000
	}
	return min(max(window/6*3, 1<<10), 256<<10)
}
