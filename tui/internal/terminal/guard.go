package terminal

import (
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

const dismissal = "gpumemtop: the terminal is restored"

// guardScript holds back what it reads until it is dismissed. If it reads the start
// of a crash instead, or the end of its input, it first restores the terminal.
const guardScript = `
trap '' INT QUIT TERM TTOU
held=
while IFS= read -r line; do
	case $line in *"$1") printf %s "$held${line%"$1"}"; exit ;; esac
	[ ${#held} -gt 65536 ] && held=
	held="$held$line
"
	case $line in panic:* | 'fatal error:'* | SIG*:*) break ;; esac
done
printf '\033[?1000l\033[?1006l\033[<u\033[>4;0m\033[m\033[?7h\033[?25h\033[?1l\033>\033[?1049l'
stty "$2" <&1 2>&- || stty sane <&1
printf %s "$held"
exec cat
`

// sttyForm writes modes as `stty -g` does.
func sttyForm(modes *unix.Termios) string {
	var controls [32]uint8
	copy(controls[:], modes.Cc[:])
	form := fmt.Sprintf("%x:%x:%x:%x", modes.Iflag, modes.Oflag, modes.Cflag, modes.Lflag)
	for _, control := range controls {
		form += fmt.Sprintf(":%x", control)
	}
	return form
}

// postGuard covers what no deferred call can: a panic on another package's
// goroutine, a fault in a driver's library, SIGKILL. It hands standard error to a
// shell, which also keeps stray warnings off the screen. Without a shell, or if
// standard error is not the terminal, there is no guard.
func postGuard() (dismiss func()) {
	dismiss = func() {}
	modes, err := unix.IoctlGetTermios(unix.Stderr, unix.TCGETS)
	if err != nil {
		return dismiss
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return dismiss
	}
	defer reader.Close()
	guard := exec.Command("/bin/sh", "-c", guardScript, "gpumemtop-guard", dismissal, sttyForm(modes))
	guard.Stdin, guard.Stdout, guard.Env = reader, os.Stderr, []string{"PATH=/usr/bin:/bin"}
	stderr, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil || guard.Start() != nil {
		_, _ = unix.Close(stderr), writer.Close()
		return dismiss
	}
	// A long trace fills a small pipe, so that a crash waits for the guard. If any of
	// this fails, the guard is late or idle, and no worse than none.
	debug.SetTraceback("all")
	_, _ = unix.FcntlInt(writer.Fd(), unix.F_SETPIPE_SZ, os.Getpagesize())
	_ = unix.Dup3(int(writer.Fd()), unix.Stderr, 0)
	return func() {
		_ = unix.Dup3(stderr, unix.Stderr, 0)
		_, _ = writer.WriteString(dismissal + "\n")
		_, _, _ = unix.Close(stderr), writer.Close(), guard.Wait()
	}
}
