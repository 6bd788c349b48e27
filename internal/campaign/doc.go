// Package campaign is made of tests. They run sessions while processes are
// killed and frozen, databases restart, the disk fills and the model misbehaves,
// and then check from outside that nothing was lost or done twice. They need
// Linux. docs/guarantees.md has the method and the figures.
package campaign
