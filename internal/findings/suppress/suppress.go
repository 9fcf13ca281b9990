// Package suppress matches call sites against rules that excuse what they hold.
package suppress

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// MaxFileBytes bounds a suppressions file.
const MaxFileBytes = 1 << 20

//go:embed shipped.supp
var shipped []byte

// Shipped returns the rules for what runtimes and frameworks keep on purpose.
var Shipped = sync.OnceValue(func() Rules {
	rules, err := Parse(bytes.NewReader(shipped))
	if err != nil {
		panic("shipped suppressions: " + err.Error())
	}
	return rules
})

// Rules match a site if any one of them does.
type Rules []Rule

// Rule is one line of a file. It matches a site if all of its conditions hold.
type Rule struct {
	Line       int
	Text       string
	conditions []condition
}

type condition struct {
	field   field
	pattern *regexp.Regexp
	negated bool
}

// field reports whether some text of a site matches.
type field func(site *snapshot.Site, matches func(string) bool) bool

var fields = map[string]field{
	"call":     func(s *snapshot.Site, matches func(string) bool) bool { return matches(s.Call) },
	"type":     func(s *snapshot.Site, matches func(string) bool) bool { return matches(s.Type) },
	"function": anyFrame(func(f *events.Frame) string { return f.Function }, functionMatches),
	"file":     anyFrame(func(f *events.Frame) string { return f.File }, pathMatches),
	"module":   anyFrame(func(f *events.Frame) string { return f.Module }, pathMatches),
}

func anyFrame(textOf func(*events.Frame) string, textMatches func(string, func(string) bool) bool) field {
	return func(site *snapshot.Site, matches func(string) bool) bool {
		previous := ""
		for i := range site.Stack.Frames {
			text := textOf(&site.Stack.Frames[i])
			if text != "" && text != previous && textMatches(text, matches) {
				return true
			}
			previous = text
		}
		return false
	}
}

// functionMatches takes a C++ name with or without its parameters.
func functionMatches(function string, matches func(string) bool) bool {
	name, _, hasParameters := strings.Cut(function, "(")
	return matches(function) || hasParameters && matches(name)
}

// pathMatches takes a whole path, or its last few elements.
func pathMatches(file string, matches func(string) bool) bool {
	for rest, found := path.Clean(file), true; found; _, rest, found = strings.Cut(rest, "/") {
		if matches(rest) {
			return true
		}
	}
	return false
}

// Match reports whether a rule excuses the site.
func (rules Rules) Match(site *snapshot.Site) bool {
	return slices.ContainsFunc(rules, func(r Rule) bool { return r.Match(site) })
}

// Match reports whether the rule excuses the site.
func (r Rule) Match(site *snapshot.Site) bool {
	return !slices.ContainsFunc(r.conditions, func(c condition) bool { return c.field(site, c.pattern.MatchString) == c.negated })
}

var (
	lineEnd = regexp.MustCompile(`\r\n|\r|\n`)
	comment = regexp.MustCompile(`(^|\s)#.*`)
	// A condition starts a line or follows a space. A pattern may hold spaces and
	// colons, as C++ names do, so a name followed by two colons starts none.
	conditionStart = regexp.MustCompile(`(?:^|\s)(!?)\s*([A-Za-z]+)\s*:(?:[^:]|$)`)
)

// Parse reads a suppressions file, as docs/gate.md describes it.
func Parse(file io.Reader) (Rules, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), MaxFileBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > MaxFileBytes:
		return nil, errors.New("the file is larger than the limit of 1 MiB")
	case bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("the file is not text: save it as UTF-8")
	}
	var rules Rules
	for i, line := range lineEnd.Split(string(text), -1) {
		line = comment.ReplaceAllString(strings.Join(strings.Fields(line), " "), "")
		if line == "" {
			continue
		}
		conditions, err := parseRule(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		rules = append(rules, Rule{i + 1, line, conditions})
	}
	return rules, nil
}

func parseRule(line string) ([]condition, error) {
	starts := conditionStart.FindAllStringSubmatchIndex(line, -1)
	if len(starts) == 0 || starts[0][0] != 0 {
		return nil, fmt.Errorf("%.60q is not a rule: write FIELD:PATTERN, such as function:make_cache", line)
	}
	var r []condition
	for i, start := range starts {
		end := len(line)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		_, pattern, _ := strings.Cut(line[start[5]:end], ":")
		c, err := parseCondition(line[start[4]:start[5]], pattern)
		if err != nil {
			return nil, err
		}
		c.negated = start[3] > start[2]
		r = append(r, c)
	}
	return r, nil
}

func parseCondition(name, patterns string) (condition, error) {
	field := fields[strings.ToLower(name)]
	if field == nil {
		return condition{}, fmt.Errorf("there is no field %.60q: use function, file, module, call or type", name)
	}
	var choices []string
	for choice := range strings.SplitSeq(patterns, "|") {
		if choice = strings.Trim(choice, ` "'`); choice == "" {
			return condition{}, fmt.Errorf("%s has an empty pattern: write a name, with * for any text", name)
		}
		if strings.EqualFold(name, "file") && lineNumber.MatchString(choice) {
			return condition{}, fmt.Errorf("%.60q has a line number, which the next edit would change: name the file alone, "+
				"or the function", choice)
		}
		choices = append(choices, strings.ReplaceAll(regexp.QuoteMeta(strings.TrimPrefix(choice, "./")), `\*`, ".*"))
	}
	pattern, err := regexp.Compile("(?i)^(?:" + strings.Join(choices, "|") + ")$")
	if err != nil {
		return condition{}, fmt.Errorf("the pattern of %s is not valid UTF-8, or too long", name)
	}
	return condition{field: field, pattern: pattern}, nil
}

var lineNumber = regexp.MustCompile(`:\d+$`)
