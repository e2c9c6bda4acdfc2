//go:build !race

package integration

// crashStride is the step from one crash that is run to the next.
const crashStride = 1
