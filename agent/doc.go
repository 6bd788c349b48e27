// Package agent is the vocabulary of the harness: messages, typed tools,
// providers, evaluators and rules, and the interfaces of models and stores.
// It does no I/O and knows nothing of Temporal.
//
// A session is one conversation. A step is one model call and its tool calls.
// A turn is the steps up to an answer with no tool call. An iteration is one
// turn under loop evaluators.
package agent
