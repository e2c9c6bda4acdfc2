//go:build race

package integration

// The race detector makes a cycle several times as dear, so it gets a sample of
// the crashes. make test runs them all in a second pass without it.
const crashStride = 23
