//go:build e2e && long

package writer_test

import "testing"

// TestFirstBoot builds a Debian system once, to give the bootstrap data to its cloud-init and Ignition.
func TestFirstBoot(t *testing.T) { runPrivileged(t, "cidata", "e2e,long") }
