package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// openScreen starts the live screen on a terminal, and returns once it is drawn.
func (b *bench) openScreen() (cmd *exec.Cmd, keys *os.File) {
	keys = must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))
	check(unix.IoctlSetPointerInt(int(keys.Fd()), unix.TIOCSPTLCK, 0))
	check(unix.IoctlSetWinsize(int(keys.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 36, Col: 120}))
	number := must(unix.IoctlGetInt(int(keys.Fd()), unix.TIOCGPTN))
	terminal := must(os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|unix.O_NOCTTY, 0))
	defer terminal.Close()
	cmd = command(b.gpumemtop)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), "TERM=xterm-256color"), terminal, terminal, terminal
	cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = true, true
	check(cmd.Start())
	var drawn []byte
	for buffer := make([]byte, 4096); !bytes.Contains(drawn, []byte("quit")); {
		drawn = append(drawn, buffer[:must(keys.Read(buffer))]...)
	}
	go func() { _, _ = io.Copy(io.Discard, keys) }()
	return cmd, keys
}

func (b *bench) screen() {
	quit := func(cmd *exec.Cmd, keys *os.File) {
		must(keys.WriteString("q"))
		check(cmd.Wait())
		keys.Close()
	}
	var starts, quits series
	for range 7 {
		began := time.Now()
		cmd, keys := b.openScreen()
		starts = append(starts, time.Since(began).Seconds())
		time.Sleep(500 * time.Millisecond)
		began = time.Now()
		quit(cmd, keys)
		quits = append(quits, time.Since(began).Seconds())
	}
	fmt.Printf("start to first screen: %v s; quit: %v s (target 0.5 each)\n", starts, quits)

	const idle = 20 * time.Second
	cmd, keys := b.openScreen()
	defer quit(cmd, keys)
	pid := cmd.Process.Pid
	time.Sleep(3 * time.Second)
	before := processorTime(pid)
	time.Sleep(idle)
	used := processorTime(pid) - before
	resident, maps := field(fmt.Sprintf("/proc/%d/status", pid), "VmRSS:")/1024, unmappedMapBytes(pid)/(1<<20)
	fmt.Printf("idle screen: %.2f%% of a core (target 0.3); %.1f MiB resident + %.1f MiB of other maps = %.1f MiB (target 60)\n",
		100*used.Seconds()/idle.Seconds(), resident, maps, resident+maps)
}

// unmappedMapBytes is the kernel's memory for our maps, but for the rings, which are
// in the resident size already.
func unmappedMapBytes(pid int) (total float64) {
	sizes := map[float64]float64{}
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", pid))) {
		if kind := field(path, "map_type:"); kind != 0 && kind != unix.BPF_MAP_TYPE_RINGBUF {
			sizes[field(path, "map_id:")] = field(path, "memlock:")
		}
	}
	for _, size := range sizes {
		total += size
	}
	return total
}

// build is what configure scripts do: small compilations, and a new program for each.
func (b *bench) build() {
	check(os.WriteFile(b.path("tiny.c"), []byte("int main(void) { return 0; }\n"), 0o644))
	script := strings.Repeat("gcc tiny.c -o tiny && ./tiny && sed -n 1p tiny.c | grep -c main >/dev/null\n", 25)
	start := func() *watcher {
		w := b.watch()
		time.Sleep(200 * time.Millisecond) // past its start-up
		return w
	}
	seconds := func() float64 {
		cmd, began := command("sh", "-ec", script), time.Now()
		cmd.Dir = b.dir
		check(cmd.Run())
		return time.Since(began).Seconds()
	}
	plain, traced := alternate(2*b.rounds, func() func() {
		w := start()
		return func() { w.report() }
	}, seconds)
	fmt.Printf("25 compilations and 200 execs: %v s; traced machine-wide: %s (target 1%%)\n", plain, traced.slowdown(plain))

	// That interval is wide on a noisy machine, so the kernel is asked as well.
	defer must(ebpf.EnableStats(unix.BPF_STATS_RUN_TIME)).Close()
	w := start()
	defer w.report()
	pid := w.cmd.Process.Pid
	probesBefore, observerBefore := probeTime(pid), processorTime(pid)
	took := seconds() + seconds() + seconds()
	fmt.Printf("of the build's time, the probes ran for %.2f%%, and the observer, beside it, for %.2f%%\n",
		100*(probeTime(pid)-probesBefore).Seconds()/took, 100*(processorTime(pid)-observerBefore).Seconds()/took)
}

// probeTime is how long a tracer's programs have run while statistics were on.
func probeTime(pid int) (total time.Duration) {
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", pid))) {
		total += time.Duration(field(path, "run_time_ns:"))
	}
	return total
}
