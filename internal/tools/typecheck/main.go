// Typecheck checks that the module and its tests type-check for the GOOS and GOARCH in the
// environment. It reads dependencies' declarations from source, which takes a tenth of the
// time of compiling them for "go vet". Build it first, so that those variables do not apply to it.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// listed is a package as "go list" describes it.
type listed struct {
	Dir, ImportPath string
	GoFiles         []string
	ImportMap       map[string]string
	Module          struct{ Main bool }
}

type importer func(path string) (*types.Package, error)

func (f importer) Import(path string) (*types.Package, error) { return f(path) }

func main() {
	list := exec.Command("go", "list", "-deps", "-test", "-json=Dir,ImportPath,GoFiles,ImportMap,Module", "./...")
	list.Env, list.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	out, err := list.Output()
	if err != nil {
		log.Fatal(err)
	}
	files, checked, failed := token.NewFileSet(), map[string]*types.Package{"unsafe": types.Unsafe}, false
	for packages := json.NewDecoder(bytes.NewReader(out)); packages.More(); { // dependencies come first
		var p listed
		if err := packages.Decode(&p); err != nil {
			log.Fatal(err)
		}
		if p.ImportPath == "unsafe" || strings.HasSuffix(p.ImportPath, ".test") {
			continue
		}
		var syntax []*ast.File
		for _, name := range p.GoFiles {
			file, err := parser.ParseFile(files, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				log.Fatal(err)
			}
			syntax = append(syntax, file)
		}
		config := types.Config{
			IgnoreFuncBodies: !p.Module.Main,
			Importer: importer(func(path string) (*types.Package, error) {
				if variant, ok := p.ImportMap[path]; ok {
					path = variant
				}
				return checked[path], nil
			}),
			Error: func(err error) {
				fmt.Fprintln(os.Stderr, err)
				failed = true
			},
		}
		path, _, _ := strings.Cut(p.ImportPath, " ")
		checked[p.ImportPath], _ = config.Check(path, files, syntax, nil) // Error has heard of any
	}
	if failed {
		os.Exit(1)
	}
}
