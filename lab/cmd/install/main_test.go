package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/beskar7-lab/beskar7/internal/filetest"
)

func TestNextStepsFollowThePath(t *testing.T) {
	top, other := t.TempDir(), t.TempDir()
	bin := filepath.Join(top, "it's bin")
	filetest.Write(t, bin+"/b7lab", "")
	filetest.Write(t, other+"/b7lab", "")

	assert.Equal(t, "Next, from any directory:\n\n  b7lab doctor\n  b7lab demo\n", nextSteps(bin+"/b7lab", top+":"+bin+"/:"+other))
	assert.Contains(t, nextSteps(bin+"/b7lab", other+":"+bin), "finds "+other+"/b7lab instead")
	absent := nextSteps(bin+"/b7lab", top)
	assert.Contains(t, absent, bin+" is not on your PATH")
	assert.Contains(t, absent, "export PATH='"+top+`/it'\''s bin':"$PATH"`)
	assert.Contains(t, nextSteps("/a:b/bin/b7lab", top), "'/a:b/bin/b7lab' doctor")
}
