// Package fleet has no code of its own. Its benchmarks and tests run managers as
// processes, against a real API server and many simulated servers on loopback.
package fleet
