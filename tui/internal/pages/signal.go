package pages

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

// Signal is one that the screen can send.
type Signal struct {
	Name    string
	Number  syscall.Signal
	meaning string
}

var signals = []Signal{
	{"TERM", syscall.SIGTERM, "asks it to end"},
	{"INT", syscall.SIGINT, "as Ctrl-C"},
	{"HUP", syscall.SIGHUP, "as a closed terminal"},
	{"KILL", syscall.SIGKILL, "ends it at once, with nothing saved"},
	{"STOP", syscall.SIGSTOP, "pauses it; its memory stays"},
	{"CONT", syscall.SIGCONT, "lets it go on"},
	{"USR1", syscall.SIGUSR1, "whatever the program makes of it"},
	{"USR2", syscall.SIGUSR2, "whatever the program makes of it"},
}

// signalPrompt asks before a signal is sent. It holds its own copy of the process,
// so that rows which move meanwhile cannot change who gets the signal.
type signalPrompt struct {
	target events.Process
	title  string
	choice int
}

func (a *App) askSignal() {
	p := a.subject()
	if p.Exited {
		a.Tell("", errors.New("this process has exited"))
		return
	}
	a.prompt = &signalPrompt{target: p.Process, title: processTitle(p)}
}

// promptKey sends on Enter alone. Any key that does not choose cancels.
func (a *App) promptKey(key string) {
	prompt := a.prompt
	switch key {
	case "Right", "Down", "Tab", "j":
		prompt.choice = (prompt.choice + 1) % len(signals)
	case "Left", "Up", "k":
		prompt.choice = (prompt.choice + len(signals) - 1) % len(signals)
	case "Enter":
		a.host.Signal(prompt.target, signals[prompt.choice])
		a.prompt = nil
	case "Ctrl-C":
		a.host.Quit()
	default:
		a.prompt = nil
	}
}

// draw takes the rows above the footer.
func (p *signalPrompt) draw(c *canvas.Canvas, area *canvas.Rect, footer canvas.Rect) {
	var choices canvas.Line
	for i, signal := range signals {
		choices = append(choices, canvas.Plain(" "+signal.Name+" "))
		if i == p.choice {
			choices[i].Style = selectedStyle
		}
	}
	chosen := signals[p.choice]
	whose := ""
	if p.target.User != "" {
		whose = p.target.User + "'s "
	}
	rows := area.CutBottom(3)
	c.Rule(rows.CutTop(1), nil)
	c.Lines(rows.Inset(),
		canvas.Line{canvas.Danger.Bold(fmt.Sprintf("Send SIG%s to %s%s?", chosen.Name, whose, p.title))},
		append(choices, canvas.Muted.Span(" "+chosen.meaning)))
	c.Lines(footer.Inset(), append(append(hint("Enter", "send"), hint("← →", "choose")...), hint("Esc", "cancel")...))
}
