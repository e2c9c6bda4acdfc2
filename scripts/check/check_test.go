package main

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/filetest"
)

func TestCheckGenerated(t *testing.T) {
	project := map[string]string{
		"go.mod": "module example.test/m\n",
		"in.txt": "new",
		"m.go":   "package m\n\n//go:generate cp in.txt out.txt\n//go:generate rm -f old.txt\n",
	}
	for name, test := range map[string]struct {
		files map[string]string
		want  string
	}{
		"fresh":    {map[string]string{"out.txt": "new"}, ""},
		"changed":  {map[string]string{"out.txt": "old"}, "out of date: out.txt; run make generate"},
		"absent":   {map[string]string{}, "out of date: out.txt; run make generate"},
		"leftover": {map[string]string{"out.txt": "new", "old.txt": ""}, "out of date: old.txt; run make generate"},
		"broken":   {map[string]string{"n.go": "package m\n\n//go:generate cp nowhere.txt x\n"}, "nowhere.txt"},
	} {
		t.Run(name, func(t *testing.T) {
			maps.Copy(test.files, project)
			root := filetest.Dir(t, test.files)
			before, err := readSources(root)
			require.NoError(t, err)
			require.Len(t, before, len(test.files))

			err = checkGenerated(root)

			if test.want == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, test.want)
			}
			after, err := readSources(root)
			require.NoError(t, err)
			assert.Equal(t, before, after, "the check must leave the checkout alone")
		})
	}
}

func TestShellScriptsAreFoundByNameOrFirstLine(t *testing.T) {
	sources, err := readSources(filetest.Dir(t, map[string]string{
		".ci/run":           "#!/usr/bin/env bash\n",
		"lab/bin/hook":      "#!/bin/sh -e\n",
		"lib.sh":            "true\n",
		"boot.ipxe":         "#!ipxe\nshell || sh\n",
		"embeds.go":         "package m\nconst s = `\n#!/bin/sh\n`\n",
		"bin/tools/tool.sh": "#!/bin/sh\n",
		".git/hooks/update": "#!/bin/sh\n",
	}))
	require.NoError(t, err)
	assert.Equal(t, []string{".ci/run", "lab/bin/hook", "lib.sh"}, shellScripts(sources))
}
