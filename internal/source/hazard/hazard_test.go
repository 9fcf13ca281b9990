package hazard

import (
	"io"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

// A trial whose probe never fired would pass on any kernel.
func TestTheTrialFiresItsProbeAndHearsOfADeath(t *testing.T) {
	testrig.NeedRoot(t)
	statistics, err := ebpf.EnableStats(unix.BPF_STATS_RUN_TIME)
	if err != nil {
		t.Fatal(err)
	}
	defer statistics.Close()
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.Kprobe, Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()}})
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	attach := func(path string, offset uint64, pid int) (io.Closer, error) {
		file, err := link.OpenExecutable(path)
		if err != nil {
			return nil, err
		}
		return file.Uretprobe("", program, &link.UprobeOptions{Address: offset, PID: pid})
	}
	for round, dies := range []bool{false, true} {
		if dies {
			t.Setenv(assumeVariable, "1")
		}
		killed, err := Prepare().Run(attach)
		stats, statsErr := program.Stats()
		if err != nil || statsErr != nil || killed != dies || stats.RunCount != uint64(round+1) {
			t.Errorf("killed is %t, want %t; %v, %v; %+v", killed, dies, err, statsErr, stats)
		}
	}
}
