package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// metadataFile declares the annotations, labels and finalizers.
const metadataFile = "metadata.go"

// group is one const declaration.
type group struct {
	file, doc string
	constants []constant
}

// constant is a constant whose value is a string literal.
type constant struct{ name, value, doc string }

// readConstants returns the constants of a package, in the order of its source.
func readConstants(pkg fs.FS) ([]group, error) {
	names, err := fs.Glob(pkg, "*.go")
	if err != nil {
		return nil, err
	}
	var groups []group
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		source, err := fs.ReadFile(pkg, name)
		if err != nil {
			return nil, err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok && decl.Tok == token.CONST {
				groups = append(groups, group{name, decl.Doc.Text(), stringConstants(decl)})
			}
		}
	}
	return groups, nil
}

func stringConstants(decl *ast.GenDecl) []constant {
	var constants []constant
	for _, spec := range decl.Specs {
		spec := spec.(*ast.ValueSpec)
		for i, expression := range spec.Values {
			if literal, ok := expression.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				value, _ := strconv.Unquote(literal.Value) // The parser has checked it.
				constants = append(constants, constant{spec.Names[i].Name, value, spec.Doc.Text()})
			}
		}
	}
	return constants
}

var identifier = regexp.MustCompile(`\w+`)

// metadata adds the comments of metadataFile, with each constant's value in
// place of its name. A constant that no comment mentions is listed bare.
func (p *page) metadata(groups []group) {
	values, mentioned := map[string]string{}, map[string]bool{}
	for _, g := range groups {
		for _, c := range g.constants {
			values[c.name] = c.value
			for _, word := range identifier.FindAllString(g.doc+c.doc, -1) {
				mentioned[word] = mentioned[word] || g.file == metadataFile
			}
		}
	}
	expand := func(doc string) string {
		return identifier.ReplaceAllStringFunc(prose(doc), func(word string) string {
			if value, ok := values[word]; ok {
				return code(value)
			}
			return word
		})
	}

	p.block("## Annotations, labels and finalizers")
	for _, g := range groups {
		if g.file != metadataFile {
			continue
		}
		var items []string
		for _, c := range g.constants {
			if c.doc != "" {
				items = append(items, "- "+expand(c.doc))
			} else if !mentioned[c.name] {
				items = append(items, "- "+code(c.value))
			}
		}
		namedInDoc := slices.ContainsFunc(g.constants, func(c constant) bool { return strings.Contains(g.doc, c.name) })
		if len(items) > 0 || namedInDoc {
			p.block("%s", expand(g.doc))
		}
		if len(items) > 0 {
			p.block("%s", strings.Join(items, "\n"))
		}
	}
}
