//go:build race

package integration

// The race detector makes a cycle several times as dear, so it gets a sample of
// the crashes. The Make targets run them all, without it.
const crashStride = 23
