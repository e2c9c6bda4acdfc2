package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/provider/internal/manager"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
)

// index is the page that must link to every other.
const index = "docs/README.md"

var (
	fencedBlock = regexp.MustCompile("(?s)```\\w*\n.*?```")
	codeSpan    = regexp.MustCompile("`[^`\n]+`")
)

// readManual returns the pages at the top and in docs, by their paths from the checkout.
func readManual(t *testing.T) map[string]string {
	t.Helper()
	pages := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		paths, err := filepath.Glob(filepath.Join(root, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, paths, pattern)
		for _, path := range paths {
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			pages[strings.TrimPrefix(path, root+"/")] = string(content)
		}
	}
	return pages
}

func TestTroubleshootingHasEveryReasonAndEvent(t *testing.T) {
	groups, err := readConstants(os.DirFS(apiDir))
	require.NoError(t, err)
	explained := codeSpan.FindAllString(readManual(t)["docs/operate/troubleshooting.md"], -1)
	checked := 0
	for _, g := range groups {
		for _, c := range g.constants {
			if strings.HasSuffix(c.name, "Reason") || strings.HasSuffix(c.name, "Event") {
				checked++
				assert.True(t, slices.Contains(explained, code(c.value)), "docs/operate/troubleshooting.md lacks %s", c.value)
			}
		}
	}
	assert.NotZero(t, checked)
}

// A code span that begins with a flag names one of the manager's, except on the
// pages about b7lab and kubectl b7. Other programs' flags follow their command.
func TestManualNamesOnlyRealFlagsAndMetrics(t *testing.T) {
	known := map[string]bool{}
	for _, metric := range metrics.Catalog() {
		known[metric.Name] = true
	}
	flags, mention := manager.Flags(), regexp.MustCompile("^`(--[a-z-]+|beskar7_\\w+)")
	otherCommands := []string{
		"docs/lab/using.md", "docs/lab/lab-file.md", "docs/lab/scenarios.md", "docs/lab/chaos.md",
		"docs/operate/kubectl-b7.md", "docs/operate/first-rack.md",
	}
	checked := 0
	for name, text := range readManual(t) {
		if slices.Contains(otherCommands, name) || strings.HasPrefix(name, "docs/reference/") {
			continue
		}
		for _, span := range codeSpan.FindAllString(text, -1) {
			if found := mention.FindStringSubmatch(span); found != nil {
				checked++
				assert.True(t, known[found[1]] || flags.Lookup(strings.TrimPrefix(found[1], "--")) != nil, "%s: the manager has no %s", name, found[1])
			}
		}
	}
	assert.NotZero(t, checked)
}

func TestLinksResolve(t *testing.T) {
	pages, linkTarget := readManual(t), regexp.MustCompile(`\]\(([^):]+)\)`)
	indexed := map[string]bool{"README.md": true, index: true}
	for name, text := range pages {
		text = codeSpan.ReplaceAllString(fencedBlock.ReplaceAllString(text, ""), "")
		for _, found := range linkTarget.FindAllStringSubmatch(text, -1) {
			file, anchor, hasAnchor := strings.Cut(found[1], "#")
			target := name
			if file != "" {
				target = filepath.Join(filepath.Dir(name), file)
			}
			_, err := os.Stat(filepath.Join(root, target))
			if assert.NoError(t, err, name) && hasAnchor {
				assert.Contains(t, anchors(pages[target]), anchor, "%s links to %s", name, found[1])
			}
			indexed[target] = indexed[target] || name == index
		}
	}
	for name := range pages {
		assert.True(t, indexed[name], "%s does not link to %s", index, name)
	}
}

func TestNamedPathsExist(t *testing.T) {
	sourcePath := regexp.MustCompile("[ `](?:\\./)?((?:\\.ci|api|docs|e2e|inspector-image|internal|lab|provider|scripts|vms)/[\\w./*-]*)")
	checked := 0
	for name, text := range readManual(t) {
		for _, found := range sourcePath.FindAllStringSubmatch(text, -1) {
			checked++
			// Dots at the end are a full stop or Go's "/...". NAME stands for any name.
			pattern := strings.ReplaceAll(strings.TrimRight(found[1], "./"), "NAME", "*")
			matches, err := filepath.Glob(filepath.Join(root, pattern))
			require.NoError(t, err)
			assert.NotEmpty(t, matches, "%s names %s, which does not exist", name, found[1])
		}
	}
	assert.NotZero(t, checked)
}

// Given a name that matches nothing, go test -run passes.
func TestNamedTestsExist(t *testing.T) {
	declaration, declared := regexp.MustCompile(`(?m)^func (\w+)\(`), map[string]bool{}
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{".git", "bin", "_artifacts"}, entry.Name()) && entry.IsDir() {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		for _, found := range declaration.FindAllSubmatch(source, -1) {
			declared[string(found[1])] = true
		}
		return err
	}))
	mention, checked := regexp.MustCompile(`\b(?:Test|Fuzz)[A-Z]\w+`), 0
	for name, text := range readManual(t) {
		for _, test := range mention.FindAllString(text, -1) {
			checked++
			assert.True(t, declared[test], "%s names %s, which does not exist", name, test)
		}
	}
	assert.NotZero(t, checked)
}

// anchors returns the anchors that GitHub makes from a page's headings.
func anchors(text string) []string {
	heading, punctuation := regexp.MustCompile(`(?m)^#+ (.*)$`), regexp.MustCompile(`[^\w -]`)
	var all []string
	for _, found := range heading.FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return all
}
