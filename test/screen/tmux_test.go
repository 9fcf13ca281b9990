// Package screen drives the real program in a real terminal.
package screen

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

// pollInterval is long, since each look at the screen starts a process.
const pollInterval = 100 * time.Millisecond

// terminal is a tmux server of its own, with one command in it.
type terminal struct {
	t   *testing.T
	dir string // the command's current folder
}

// wrapper runs a command as a user's shell would, and notes what it leaves behind.
const wrapper = `
echo "before the screen"
stty -g >modes.before
sh -c 'echo $$ >pid; exec "$@"' sh "$@"
status=$?
stty -g >modes.after
echo "ended with $status."
exec cat
`

// open starts a command in a UTF-8 locale; it may begin with NAME=value words.
func open(t *testing.T, width, height int, command ...string) *terminal {
	t.Helper()
	testrig.NeedRoot(t)
	term := &terminal{t: t, dir: testrig.PublicDir(t)}
	term.tmux(append([]string{
		"-u", "-f", "/dev/null", "new-session", "-d", "-c", term.dir, "-x", strconv.Itoa(width), "-y", strconv.Itoa(height),
		"sh", "-c", wrapper, "sh", "env", "-u", "NO_COLOR", "LC_ALL=C.UTF-8", "TERM=tmux-256color",
	}, command...)...)
	t.Cleanup(func() { term.tmux("kill-server") })
	return term
}

func (term *terminal) tmux(args ...string) string {
	term.t.Helper()
	return testrig.Must(term.t, exec.Command("tmux", append([]string{"-S", filepath.Join(term.dir, "socket")}, args...)...))
}

func (term *terminal) text() string { return term.tmux("capture-pane", "-p") }

func (term *terminal) press(keys ...string) { term.tmux(append([]string{"send-keys"}, keys...)...) }

// await waits for a screen on which every pattern matches, and returns it. A space
// in a pattern stands for any number of them.
func (term *terminal) await(patterns ...string) string {
	term.t.Helper()
	return term.awaitIn(term.text, patterns...)
}

func (term *terminal) awaitIn(look func() string, patterns ...string) (screen string) {
	term.t.Helper()
	var wanted []*regexp.Regexp
	for _, pattern := range patterns {
		wanted = append(wanted, regexp.MustCompile("(?m)"+strings.ReplaceAll(pattern, " ", " +")))
	}
	patience := 3 * time.Minute
	if end, limited := term.t.Deadline(); limited {
		patience = min(patience, time.Until(end)/2) // so that the screen is shown before go test gives up
	}
	for began := time.Now(); ; time.Sleep(pollInterval) {
		screen = look()
		missing := slices.IndexFunc(wanted, func(pattern *regexp.Regexp) bool { return !pattern.MatchString(screen) })
		if missing < 0 {
			return screen
		}
		if time.Since(began) > patience {
			term.t.Fatalf("the screen never showed %q:\n%s", patterns[missing], screen)
		}
	}
}

// click sends what a terminal does for a click on the first text that matches.
func (term *terminal) click(text string) {
	term.t.Helper()
	for y, row := range strings.Split(term.await(regexp.QuoteMeta(text)), "\n") {
		if before, _, found := strings.Cut(row, text); found {
			x := len([]rune(before))
			term.press("-l", fmt.Sprintf("\x1b[<0;%d;%dM\x1b[<0;%[1]d;%[2]dm", x+1, y+1))
			return
		}
	}
}

func (term *terminal) read(name string) string {
	term.t.Helper()
	data, err := os.ReadFile(filepath.Join(term.dir, name))
	if err != nil {
		term.t.Fatal(err)
	}
	return string(data)
}

func (term *terminal) pid() int {
	pid, err := strconv.Atoi(strings.TrimSpace(term.read("pid")))
	if err != nil {
		term.t.Fatal(err)
	}
	return pid
}

// awaitRestored waits for the command's end, and returns all that the terminal then holds.
func (term *terminal) awaitRestored(status int) string {
	term.t.Helper()
	all := func() string { return term.tmux("capture-pane", "-p", "-J", "-S", "-") }
	term.awaitIn(all, "ended with")
	if !strings.Contains(all(), fmt.Sprintf("ended with %d.", status)) || !strings.Contains(all(), "before the screen") {
		term.t.Errorf("want the old text and status %d:\n%s", status, all())
	}
	const format = "alternate=#{alternate_on} cursor=#{cursor_flag} mouse=#{mouse_any_flag} keypad=#{keypad_cursor_flag} wrap=#{wrap_flag}"
	if state := term.tmux("display-message", "-p", format); state != "alternate=0 cursor=1 mouse=0 keypad=0 wrap=1\n" {
		term.t.Errorf("the terminal is left with %s", state)
	}
	if before, after := term.read("modes.before"), term.read("modes.after"); before != after {
		term.t.Errorf("the terminal's modes were\n%sand are\n%s", before, after)
	}
	return all()
}
