package reference

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// CommandLine lists the commands and their flags.
func CommandLine(root *cobra.Command) (lines []string) {
	for _, command := range commands(root) {
		path := command.CommandPath()
		lines = append(lines, "command "+path)
		for _, flag := range flags(command) {
			line := fmt.Sprintf("flag %s --%s", path, flag.Name)
			if flag.NoOptDefVal == "" {
				line += " VALUE"
			}
			lines = append(lines, line)
			if flag.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("flag %s -%s for --%s", path, flag.Shorthand, flag.Name))
			}
		}
	}
	return lines
}

// ExitStatuses lists the statuses that the manual explains.
func ExitStatuses() (lines []string) {
	for _, status := range exitStatuses {
		lines = append(lines, "status "+status.name)
	}
	return lines
}

// JSONFields lists, by path, the fields that a type is encoded with, and their kinds.
func JSONFields(path string, t reflect.Type) (lines []string) {
	switch {
	case t.Kind() == reflect.Pointer:
		return JSONFields(path, t.Elem())
	case t == reflect.TypeFor[time.Time]():
		return []string{"json " + path + " time"}
	case t.Implements(reflect.TypeFor[json.Marshaler]()):
		return []string{"json " + path}
	case t.Kind() == reflect.Slice:
		return JSONFields(path+"[]", t.Elem())
	case t.Kind() == reflect.Map:
		return JSONFields(path+".*", t.Elem())
	case t.Kind() == reflect.String || t.Kind() == reflect.Bool:
		return []string{"json " + path + " " + t.Kind().String()}
	case t.Kind() != reflect.Struct:
		return []string{"json " + path + " number"}
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			lines = append(lines, JSONFields(path, field.Type)...)
		case !field.IsExported() || name == "-":
		case name == "":
			lines = append(lines, JSONFields(path+"."+field.Name, field.Type)...)
		default:
			lines = append(lines, JSONFields(path+"."+name, field.Type)...)
		}
	}
	return lines
}

// Compare returns what has left a listing's lines, and what is missing from them.
func Compare(listed, exported []string) (removed, added []string) {
	return without(listed, exported), without(exported, listed)
}

func without(lines, others []string) []string {
	rest := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
	slices.Sort(rest)
	return slices.Compact(rest)
}

var quoted = regexp.MustCompile("`[^`]+`")

// HasUpgradeStep reports whether an "Upgrading" section of the changelog quotes the
// name that a line of the listing stands for.
func HasUpgradeStep(changelog, line string) bool {
	words := strings.Fields(line)[1:]
	for section := range strings.SplitSeq(changelog, "\n#") {
		if heading, _, _ := strings.Cut(section, "\n"); !strings.Contains(heading, "Upgrading") {
			continue
		}
		for _, name := range quoted.FindAllString(section, -1) {
			name = strings.Trim(name, "`")
			names := func(word string) bool { return word == name || strings.HasSuffix(word, "."+name) }
			if name != "gpumemtop" && slices.ContainsFunc(words, names) {
				return true
			}
		}
	}
	return false
}
