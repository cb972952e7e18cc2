package walkthrough

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

// listedPackage is what go list says of a package.
type listedPackage struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	Module          struct{ Main bool }

	checked map[string]*types.Package
}

func (p *listedPackage) Import(path string) (*types.Package, error) {
	if vendored, found := p.ImportMap[path]; found {
		path = vendored
	}
	return p.checked[path], nil
}

// TestTheBinaryTypeChecksOnMacOSAndWindows stands in for make dist, which takes minutes for each
// platform. Of other modules it checks only the declarations.
func TestTheBinaryTypeChecksOnMacOSAndWindows(t *testing.T) {
	for system, arch := range map[string]string{"darwin": "arm64", "windows": "amd64"} {
		listing := harness.Program("go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap,Module", "./cmd/tidemark").
			In(harness.Root(t)).WithEnv("GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0").Output(t)
		checked, positions := map[string]*types.Package{"unsafe": types.Unsafe}, token.NewFileSet()
		for packages := json.NewDecoder(strings.NewReader(listing)); packages.More(); {
			p := &listedPackage{checked: checked}
			if err := packages.Decode(p); err != nil {
				t.Fatal(err)
			}
			if checked[p.ImportPath] == nil {
				checked[p.ImportPath] = p.check(t, positions, system)
			}
		}
		if checked["example.com/tidemark/cmd/tidemark"] == nil {
			t.Errorf("%s: the command was not listed", system)
		}
	}
}

func (p *listedPackage) check(t *testing.T, positions *token.FileSet, system string) *types.Package {
	var files []*ast.File
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	checked, err := (&types.Config{Importer: p, IgnoreFuncBodies: !p.Module.Main}).Check(p.ImportPath, positions, files, nil)
	if err != nil {
		t.Fatalf("%s: %v", system, err)
	}
	return checked
}
