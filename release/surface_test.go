package release

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"example.com/tidemark/internal/cli/clitest"
)

var (
	helpCommands = regexp.MustCompile(`(?s)Available Commands:\n(.*?)\n\n`)
	helpFlag     = regexp.MustCompile(`(?m)^ {2,6}(?:(-\w), )?(--[\w.-]+)`)
)

func TestCommandsAndFlags(t *testing.T) {
	t.Parallel()
	var names []string
	var walk func(command string)
	walk = func(command string) {
		help := clitest.Runner{}.OK(t, append(strings.Fields(command)[1:], "--help")...)
		names = append(names, command)
		for _, flag := range helpFlag.FindAllStringSubmatch(help.Stdout+help.Stderr, -1) {
			names = append(names, command+" "+flag[2])
			if flag[1] != "" {
				names = append(names, command+" "+flag[2]+" "+flag[1])
			}
		}
		if list := helpCommands.FindStringSubmatch(help.Stdout); list != nil {
			for line := range strings.Lines(list[1]) {
				walk(command + " " + strings.Fields(line)[0])
			}
		}
	}
	walk("tidemark")
	expectSurface(t, "commands", names)
}

func TestExportedGoNames(t *testing.T) {
	t.Parallel()
	const module = "example.com/tidemark/"
	public := []string{module + "broker", module + "broker/brokertest", module + "consumer"}
	list := exec.Command("go", append([]string{"list", "-export", "-f", "{{.Export}}"}, public...)...)
	list.Stderr = t.Output()
	out, err := list.Output()
	must(t, err)
	var names []string
	for i, file := range strings.Split(strings.TrimSpace(string(out)), "\n") {
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", func(string) (io.ReadCloser, error) { return os.Open(file) }).Import(public[i])
		must(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				for _, line := range declarations(object) {
					names = append(names, pkg.Name()+"."+name+line)
				}
			}
		}
	}
	expectSurface(t, "go", names)
}

// declarations describes an object as far as a program can depend on it.
func declarations(object types.Object) (lines []string) {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf(" const %s = %s", typeString(object.Type()), object.Val().ExactString())}
	case *types.Var:
		return []string{" var " + typeString(object.Type())}
	case *types.Func:
		return []string{" " + typeString(object.Type())}
	}
	named := object.Type()
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		lines = append(lines, " type struct")
		for i := range underlying.NumFields() {
			if field := underlying.Field(i); field.Exported() {
				lines = append(lines, strings.TrimRight(fmt.Sprintf(".%s field %s %s", field.Name(), typeString(field.Type()), underlying.Tag(i)), " "))
			}
		}
	default: // a whole interface is one line, since a new method breaks those who implement it
		lines = append(lines, " type "+typeString(underlying))
	}
	for receiver, typ := range map[string]types.Type{"value": named, "pointer": types.NewPointer(named)} {
		for method := range types.NewMethodSet(typ).Methods() {
			if method.Obj().Exported() {
				lines = append(lines, fmt.Sprintf(".%s %s method %s", method.Obj().Name(), receiver, typeString(method.Type())))
			}
		}
	}
	return lines
}

// typeString leaves out the names of parameters, which are free to change.
func typeString(typ types.Type) string {
	if f, ok := typ.(*types.Signature); ok {
		typ = types.NewSignatureType(nil, nil, nil, unnamed(f.Params()), unnamed(f.Results()), f.Variadic())
	}
	return types.TypeString(typ, (*types.Package).Name)
}

func unnamed(tuple *types.Tuple) *types.Tuple {
	var vars []*types.Var
	for v := range tuple.Variables() {
		vars = append(vars, types.NewParam(token.NoPos, nil, "", v.Type()))
	}
	return types.NewTuple(vars...)
}
