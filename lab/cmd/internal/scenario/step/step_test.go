package step

import (
	"fmt"
	"go/ast"
	goparser "go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

func TestEveryKindHasAllItsParts(t *testing.T) {
	require.NotEmpty(t, Kinds())
	for _, kind := range Kinds() {
		assert.NotEmpty(t, kind.Name)
		assert.NotEmpty(t, kind.Doc, "%s has no line for the manual", kind.Name)
		assert.NotNil(t, kind.parse, "%s has no parse", kind.Name)
		assert.NotNil(t, kind.undo, "%s has no undo; if it leaves nothing behind, say noUndo", kind.Name)
	}
}

func TestAnEmptyStepIsAskedForTheKeysThatTheManualRequires(t *testing.T) {
	require.NotEmpty(t, Kinds())
	for _, kind := range Kinds() {
		file := yamlfile.New("s.yaml")
		s := new(Parser).Parse(file.Document([]byte(kind.Name + ": {}")))
		assert.NotNil(t, s.Action, kind.Name)
		for _, key := range slices.Concat(kind.Required, kind.OneOf) {
			assert.ErrorContains(t, file.Err(), " "+key, kind.Name)
		}
	}
}

func TestEveryFactHasAllItsParts(t *testing.T) {
	require.NotEmpty(t, Facts)
	seen := map[string]bool{}
	for _, fact := range Facts {
		assert.False(t, seen[fact.Name], "%s is in the table twice", fact.Name)
		seen[fact.Name] = true
		assert.NotContains(t, []string{fact.Name, fact.Doc, fact.Source, fact.Of.String()}, "", fact.Name)
		assert.NotNil(t, fact.parse, fact.Name)
		assert.NotNil(t, fact.read, fact.Name)
	}
}

func TestEveryValueOfTheAPIIsKnown(t *testing.T) {
	paths, err := filepath.Glob("../../../../../api/v1beta2/*.go")
	require.NoError(t, err)
	found := map[string][]string{}
	for _, path := range paths {
		file, err := goparser.ParseFile(token.NewFileSet(), path, nil, 0)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok || len(spec.Values) != 1 {
				continue
			}
			key := map[string]string{"HostState": "state", "MachinePhase": "phase", "CleaningMode": "mode"}[fmt.Sprint(spec.Type)]
			if strings.HasSuffix(spec.Names[0].Name, "Reason") {
				key = "reason"
			}
			if key == "" {
				continue
			}
			require.IsType(t, &ast.BasicLit{}, spec.Values[0], spec.Names[0].Name)
			if value, _ := strconv.Unquote(spec.Values[0].(*ast.BasicLit).Value); value != "" {
				found[key] = append(found[key], value)
			}
		}
	}
	for key, known := range map[string][]string{"state": hostStates, "phase": machinePhases, "reason": reasons, "mode": cleaningModes} {
		require.NotEmpty(t, found[key], key)
		assert.Subset(t, known, found[key], "add the new %s to fact_values.go", key)
	}
}
