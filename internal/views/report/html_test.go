package report

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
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

func TestThePageInChromium(t *testing.T) {
	b := startBrowser(t)
	page, _ := render(t, "html", Input{Snapshot: sampleSnapshot()})
	b.open(page)
	if *screenshots != "" {
		b.photograph()
	}
	useTimeline(b)
	useFlameGraph(b)
	b.click(`document.querySelectorAll(".finding")[1]`)
	b.await(`document.getElementById("p2-2").open`)
	b.assertSelfContained()

	page, _ = render(t, "html", Input{Snapshot: hostileSnapshot()})
	b.open(page)
	b.await(`document.body.innerText.includes("</script><img src=x onerror=")`)
	b.mouse("mouseMoved", "chart", 0.75)
	b.await(`readout.textContent.includes("=1+1") && ` + frameNamed("=1+1") + ` !== undefined`)
	if got := b.text(`[document.images.length, document.scripts.length, document.title]`); !strings.HasPrefix(got, "0,2,GPU memory") {
		t.Errorf("a name became markup: images, scripts and title are %s", got)
	}
	b.assertSelfContained()
}

func useTimeline(b *browser) {
	b.await(`range.textContent === "0.0s to 1m0.0s"`)
	// The line of the first process is drawn in the first colour, #1f63d1.
	b.await(`chart.getContext("2d").getImageData(0, 0, chart.width, chart.height).data.some((v, i, all) => i % 4 === 0 && [v, all[i+1], all[i+2], all[i+3]].join() === "31,99,209,255")`)
	b.mouse("mouseMoved", "chart", 0.75)
	b.await(`readout.textContent.includes("7.0 GiB python (PID 8812)")`)
	b.mouse("mousePressed", "chart", 0.25)
	b.mouse("mouseMoved", "chart", 0.35)
	b.mouse("mouseReleased", "chart", 0.35)
	b.await(`/^1[12]\.\d+s to 1[89]\.\d+s$/.test(range.textContent) && readout.textContent.includes("≥1.5 GiB sim")`)
	b.click(`document.getElementById("zoom-reset")`)
	b.click(`document.getElementById("zoom-in")`)
	b.await(`range.textContent === "15.0s to 45.0s"`)
}

func useFlameGraph(b *browser) {
	b.await(frameNamed("step (train.py:41)") + `.title.endsWith("6.0 GiB (100.0%)")`)
	b.text(`(weight.value = [...weight.options].find(o => o.text === "Memory allocated").value, weight.onchange())`)
	b.await(frameNamed("make_grid") + `.style.width.startsWith("14.28")`) // 1.5 of 10.5 GiB
	b.click(frameNamed("make_grid"))
	b.await(frameNamed("make_grid") + `.style.width === "100%" && !` + frameNamed("step"))
	b.click("search")
	b.call("Input.insertText", `{"text":"SIM.C"}`)
	b.await(`document.querySelectorAll(".match").length === 2`)
}
