package reference

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// GoAPI lists what other modules can use of a source tree, with types but without
// the names of parameters.
func GoAPI(tree fs.FS) (lines []string, err error) {
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && isPrivate(entry.Name()):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		if err != nil || file.Name.Name == "main" {
			return err
		}
		for _, declaration := range file.Decls {
			for _, line := range exportsOf(declaration) {
				lines = append(lines, fmt.Sprintf("go %s: %s", path.Dir(name), line))
			}
		}
		return nil
	})
	return lines, err
}

func isPrivate(dir string) bool {
	return slices.Contains([]string{"internal", "testdata", "vendor"}, dir) || dir[0] == '.' || dir[0] == '_'
}

func exportsOf(declaration ast.Decl) (lines []string) {
	switch declaration := declaration.(type) {
	case *ast.FuncDecl:
		return exportsOfFunc(declaration)
	case *ast.GenDecl:
		for _, spec := range declaration.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				lines = append(lines, exportsOfType(spec)...)
			case *ast.ValueSpec:
				for _, name := range spec.Names {
					if name.IsExported() {
						lines = append(lines, declaration.Tok.String()+" "+name.Name)
					}
				}
			}
		}
	}
	return lines
}

func exportsOfFunc(function *ast.FuncDecl) []string {
	receiver := typeList(function.Recv)
	switch {
	case !function.Name.IsExported():
		return nil
	case function.Recv == nil:
		return []string{"func " + function.Name.Name + typeOf(function.Type)}
	case !ast.IsExported(strings.TrimPrefix(receiver, "*")):
		return nil
	}
	return []string{"method (" + receiver + ") " + function.Name.Name + typeOf(function.Type)}
}

func exportsOfType(spec *ast.TypeSpec) []string {
	if !spec.Name.IsExported() {
		return nil
	}
	var kind string
	var members []*ast.Field
	switch t := spec.Type.(type) {
	case *ast.StructType:
		kind, members = "struct", t.Fields.List
	case *ast.InterfaceType:
		kind, members = "interface", t.Methods.List
	default:
		kind = typeOf(t)
	}
	lines := []string{"type " + spec.Name.Name + " " + kind}
	for _, member := range members {
		if len(member.Names) == 0 {
			lines = append(lines, "member "+spec.Name.Name+" embeds "+typeOf(member.Type))
		}
		for _, name := range member.Names {
			if name.IsExported() {
				lines = append(lines, "member "+spec.Name.Name+"."+name.Name+" "+typeOf(member.Type))
			}
		}
	}
	return lines
}

func typeOf(expression ast.Expr) string {
	function, ok := expression.(*ast.FuncType)
	if !ok {
		return types.ExprString(expression)
	}
	return strings.TrimSpace("(" + typeList(function.Params) + ") " + typeList(function.Results))
}

func typeList(fields *ast.FieldList) string {
	if fields == nil {
		return ""
	}
	var all []string
	for _, field := range fields.List {
		all = append(all, slices.Repeat([]string{typeOf(field.Type)}, max(1, len(field.Names)))...)
	}
	return strings.Join(all, ", ")
}
