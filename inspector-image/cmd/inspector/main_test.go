package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestADryRunIsFoundAmongTheKernelsLeftovers(t *testing.T) {
	for args, want := range map[string]bool{
		"":                       false,
		"vmlinuz splash -b":      false,
		"--dry-run":              true,
		"vmlinuz --dry-run":      true,
		"-b -dry-run splash":     true,
		"vmlinuz --dry-run=true": true,
	} {
		assert.Equal(t, want, asksForDryRun(strings.Fields(args)), args)
	}
}
