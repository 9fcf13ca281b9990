package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// browser drives one tab of headless Chromium over the DevTools protocol.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	sent     int
	events   []string
}

func startBrowser(t *testing.T) *browser {
	theirCommands, commands, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	replies, theirReplies, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	home, err := os.MkdirTemp("", "chromium-")
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("chromium", "--headless", "--no-sandbox", "--no-zygote", "--disable-gpu", "--disable-dev-shm-usage",
		"--remote-debugging-pipe",
		"--disable-background-networking", "--disable-component-update", "--no-first-run", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir="+home)
	cmd.Env = append(os.Environ(), "HOME="+home, "TMPDIR="+home)
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{theirCommands, theirReplies}, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	theirCommands.Close()
	theirReplies.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		_ = os.RemoveAll(home)
	})
	_ = replies.SetDeadline(time.Now().Add(5 * time.Minute))

	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	target := b.call("Target.createTarget", `{"url":"about:blank"}`).TargetID
	b.session = b.call("Target.attachToTarget", `{"targetId":"`+target+`","flatten":true}`).SessionID
	for _, domain := range []string{"Page", "Network", "Runtime", "Log"} {
		b.call(domain+".enable", "{}")
	}
	b.call("Emulation.setDeviceMetricsOverride", `{"width":1280,"height":1400,"deviceScaleFactor":1,"mobile":false}`)
	return b
}

// reply has the fields of all the results that the tests read.
type reply struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value string }
}

func (b *browser) receive() (id int, result reply) {
	b.t.Helper()
	text, err := b.replies.ReadString(0)
	if err != nil {
		b.t.Fatal("read from Chromium: ", err)
	}
	var message struct {
		ID     int
		Result reply
		Error  json.RawMessage
	}
	text = strings.TrimSuffix(text, "\x00")
	if err := json.Unmarshal([]byte(text), &message); err != nil || message.Error != nil ||
		strings.Contains(text, `"exceptionDetails"`) {
		b.t.Fatal(err, text)
	}
	if message.ID == 0 {
		b.events = append(b.events, text)
	}
	return message.ID, message.Result
}

func (b *browser) call(method, params string) reply {
	b.t.Helper()
	b.sent++
	session := ""
	if b.session != "" {
		session = `"sessionId":"` + b.session + `",`
	}
	fmt.Fprintf(b.commands, `{"id":%d,%s"method":%q,"params":%s}`+"\x00", b.sent, session, method, params)
	for {
		if id, result := b.receive(); id == b.sent {
			return result
		}
	}
}

func (b *browser) eventsOf(method string) (found []string) {
	for _, event := range b.events {
		if strings.HasPrefix(event, `{"method":"`+method+`"`) {
			found = append(found, event)
		}
	}
	return found
}

func (b *browser) open(page []byte) {
	path := filepath.Join(b.t.TempDir(), "report.html")
	if err := os.WriteFile(path, page, 0o600); err != nil {
		b.t.Fatal(err)
	}
	b.events = nil
	b.call("Page.navigate", `{"url":"file://`+path+`"}`)
	b.await(`location.pathname === "` + path + `" && document.readyState === "complete"`)
}

func (b *browser) text(expression string) string {
	b.t.Helper()
	quoted, _ := json.Marshal("String(" + expression + ")")
	return b.call("Runtime.evaluate", `{"expression":`+string(quoted)+`}`).Result.Value
}

func (b *browser) await(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); b.text(condition) != "true"; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s\n%s", condition, b.text("document.body.innerText"))
		}
	}
}

// mouse acts in the middle of an element's height, at a share of its width.
func (b *browser) mouse(action, element string, share float64) {
	b.t.Helper()
	place := b.text(fmt.Sprintf(`(e => { e.scrollIntoView({block: "nearest"}); const r = e.getBoundingClientRect(); return '"x":' + (r.x + %g * r.width) + ',"y":' + (r.y + r.height / 2) })(%s)`, share, element))
	b.call("Input.dispatchMouseEvent", `{"type":"`+action+`","button":"left","clickCount":1,`+place+`}`)
}

func (b *browser) click(element string) {
	b.t.Helper()
	b.mouse("mousePressed", element, 0.5)
	b.mouse("mouseReleased", element, 0.5)
}
