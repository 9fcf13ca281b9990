package report

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/report/levels"
)

var screenshots = flag.String("screenshots", "", "a `folder` for pictures of the page, light and dark")

func (b *browser) assertSelfContained() {
	b.t.Helper()
	if requests := b.eventsOf("Network.requestWillBeSent"); len(requests) != 1 {
		b.t.Errorf("the page must load itself alone, but asked for %q", requests)
	}
	if complaints := b.eventsOf("Log.entryAdded"); len(complaints) > 0 {
		b.t.Errorf("the browser complains: %q", complaints)
	}
}

func (b *browser) photograph() {
	for _, scheme := range []string{"dark", "light"} {
		b.call("Emulation.setEmulatedMedia", `{"features":[{"name":"prefers-color-scheme","value":"`+scheme+`"}]}`)
		b.call("Page.captureScreenshot", "{}") // lets the page redraw
		picture := b.call("Page.captureScreenshot", `{"captureBeyondViewport":true}`).Data
		if err := os.WriteFile(filepath.Join(*screenshots, scheme+".png"), picture, 0o644); err != nil {
			b.t.Fatal(err)
		}
	}
}

func frameNamed(label string) string {
	return `[...document.querySelectorAll("#frames button")].find(e => e.textContent.startsWith("` + label + `"))`
}

// awaitHolders waits until the rows under the chart start as given: each with its size and its line.
func (b *browser) awaitHolders(want string) {
	b.t.Helper()
	const rows = `[...holders.querySelectorAll("summary")].map(e => e.querySelector(".bytes").textContent + " " + e.querySelector(".what > *").textContent)`
	b.await(rows + `.join("; ").startsWith("` + want + `")`)
}

func folded(trace *scripted.Trace) Input {
	books := monitor.New()
	history := levels.NewHistory(books)
	history.Apply(trace.Events)
	return Input{Snapshot: books.Snapshot(snapshot.Query{AllSites: true, Timelines: true}), History: history}
}

// training has 1 GiB of weights in a pool of 4 GiB. Each of its 20 steps takes a second, has 512 MiB
// of activations for a microsecond or two, and keeps 100 MiB. A neighbour holds 256 MiB.
func training() Input {
	trace := scripted.New()
	p, neighbour := trace.Start("python"), trace.Start("sim")
	at := func(line int, text string) scripted.Process {
		return p.At(
			events.Frame{Function: "c10::cuda::malloc", Module: "/venv/lib/python3.12/site-packages/torch/lib/libc10_cuda.so"},
			events.Frame{Function: "_call_impl", File: "/venv/lib/python3.12/site-packages/torch/nn/module.py", Line: 9,
				Python: true},
			events.Frame{Function: "step", File: "/home/ana/train.py", Line: line, Text: text, Python: true, User: true},
			events.Frame{Function: "<module>", File: "/home/ana/train.py", Line: 90, Text: "step()", Python: true, User: true})
	}
	build, forward, keep := at(31, "model = build().cuda()"), at(52, "loss = model(batch).loss"), at(58, "history.append(hidden)")
	neighbour.Line(7).Buffer(256 * mib)
	segment := build.Segment(4 * gib)
	build.Block(segment, 0, gib)
	for step := range uint64(20) {
		trace.Wait(time.Second)
		activations := forward.Block(segment, gib, 512*mib)
		keep.Block(segment, 1536*mib+step*100*mib, 100*mib)
		p.Release(activations)
	}
	trace.Wait(time.Second)
	forward.PoolRunsOut(5 * gib)
	trace.Wait(time.Second)
	p.Exit()
	trace.Wait(3 * time.Second)
	return folded(trace)
}

func TestThePageInChromium(t *testing.T) {
	b := startBrowser(t)
	page, _ := render(t, "html", training())
	b.open(page)
	b.awaitHolders("2.0 GiB train.py:58; 1.0 GiB train.py:31; 512.0 MiB train.py:52; 256.0 MiB main.c:7; 560.0 MiB free in pools")
	b.await(`moment.textContent === "At the peak, 20.00s: 4.2 GiB"`)
	if *screenshots != "" {
		b.photograph()
	}
	useFlameGraph(b)
	useTimeline(b)
	b.assertSelfContained()

	page, _ = render(t, "html", Input{Snapshot: hostileSnapshot()})
	b.open(page)
	b.click(`holders.querySelector("summary")`)
	b.await(`holders.querySelector("ol")?.innerText.includes("</script><img src=x onerror=") && ` + frameNamed("=1+1") +
		` !== undefined`)
	if got := b.text(`[document.images.length, document.scripts.length, document.title]`); !strings.HasPrefix(got, "0,2,GPU memory") {
		t.Errorf("a name became markup: images, scripts and title are %s", got)
	}
	b.click(`document.querySelector(".finding[href='#p2-2']")`)
	b.await(`document.getElementById("p2-2").open`)
	b.assertSelfContained()
}

// pointAt sends a mouse event to the chart at a time, with 8 for Shift in modifiers.
func (b *browser) pointAt(action string, seconds, modifiers string) {
	b.t.Helper()
	place := b.text(`(chart.scrollIntoView({block: "nearest"}), (r => '"x":' + (r.x + 72 + (r.width - 88) * ` + seconds +
		` / 25) + ',"y":' + (r.bottom - 30))(chart.getBoundingClientRect()))`)
	b.call("Input.dispatchMouseEvent", `{"type":"`+action+`","button":"left","clickCount":1,"modifiers":`+modifiers+`,`+place+`}`)
}

func useTimeline(b *browser) {
	clickAt := func(seconds, modifiers string) {
		b.pointAt("mousePressed", seconds, modifiers)
		b.pointAt("mouseReleased", seconds, modifiers)
	}
	// The largest line is drawn in the first colour, #3b78d8.
	b.await(`chart.getContext("2d").getImageData(0, 0, chart.width, chart.height).data.join().includes("59,120,216,255")`)
	clickAt("5.5", "0")
	b.awaitHolders("1.0 GiB train.py:31; 500.0 MiB train.py:58; 256.0 MiB main.c:7; 2.5 GiB free in pools")
	b.await(frameNamed("step (train.py:52)") + ` === undefined`)
	clickAt("15.5", "8")
	b.awaitHolders("+1000.0 MiB train.py:58; −1000.0 MiB free in pools")
	clickAt("10", "0") // a spike of a microsecond
	b.awaitHolders("1.0 GiB train.py:31; 1000.0 MiB train.py:58; 512.0 MiB train.py:52")
	b.call("Input.dispatchKeyEvent", `{"type":"keyDown","key":"ArrowRight"}`)
	b.awaitHolders("1.0 GiB train.py:31; 1000.0 MiB train.py:58; 256.0 MiB main.c:7")
	clickAt("23", "0")
	b.awaitHolders("256.0 MiB main.c:7")

	b.click(`document.querySelector(".finding")`)
	b.await(`moment.textContent.startsWith("At the lack of memory, 21.0") && holders.querySelector("[open] ol")?.innerText.includes("… torch")`)
	b.pointAt("mousePressed", "5", "0")
	b.pointAt("mouseMoved", "10", "0")
	b.pointAt("mouseReleased", "10", "0")
	b.await(`/^(4\.9|5\.0)\ds to (9\.9|10\.0)\ds$/.test(range.textContent)`)
	b.text(`(process.value = [...process.options].find(o => o.text.startsWith("sim")).value, process.onchange())`)
	b.await(`moment.textContent.endsWith(": 256.0 MiB")`)
}

func useFlameGraph(b *browser) {
	b.await(frameNamed("step (train.py:58)") + `.title.includes("2.0 GiB (52.7%)") && !` + frameNamed("_call_impl"))
	b.click("libraries")
	b.await(frameNamed("_call_impl") + ` !== undefined`)
	b.click("libraries")
	b.click(frameNamed("step (train.py:31)"))
	b.await(frameNamed("step (train.py:31)") + `.style.width === "100%" && !` + frameNamed("main"))
	b.click("search")
	b.call("Input.insertText", `{"text":"BUILD()"}`)
	b.await(`document.querySelectorAll(".match").length === 1`)
}
