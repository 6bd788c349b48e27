// Package bench measures the harness against an instant scripted model, on the
// embedded Temporal server, with every write synced. docs/performance.md has
// the commands and the figures.
package bench
