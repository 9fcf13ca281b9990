package opencl

import (
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

// machine is a process's surroundings. Its devices are numbered as they are named.
type machine struct {
	hardware    []hardware.Device
	poclDevices string
	fileAt      string
	late        bool
	keys        []string
}

func (m *machine) Late() bool                   { return m.late }
func (m *machine) FileAt(uint64) string         { return m.fileAt }
func (m *machine) Getenv(string) (string, bool) { return m.poclDevices, true }
func (m *machine) Hardware() []hardware.Device  { return m.hardware }

func (m *machine) Capacity(events.DeviceID) uint64 { return 0 }

func (m *machine) Device(key, _ string, _ uint64) events.DeviceID {
	m.keys = append(m.keys, key)
	return events.DeviceID(len(m.keys))
}

// program makes calls that succeed.
type program struct {
	translator apis.Translator
	out        apis.Emitter
}

func hookOf(symbol string) *apis.Hook {
	for i := range API.Hooks {
		if API.Hooks[i].Symbol == symbol {
			return &API.Hooks[i]
		}
	}
	panic("no hook for " + symbol)
}

func (p *program) call(symbol, blob string, result uint64, values ...uint64) {
	hook := hookOf(symbol)
	values = append(values, make([]uint64, len(hook.Values)-len(values))...)
	p.translator.Translate(&apis.Call{Hook: hook, Returned: true, Result: result, Values: values, Blob: []byte(blob)}, &p.out)
}

const (
	aContext, aDispatch = 0xc0, 0xd0
	deviceA, deviceB    = 0xa, 0xb
	allDevices          = 0xffffffff
)

func (p *program) ask(query uint64, text string, words ...uint64) {
	p.call("clGetDeviceInfo", text, 0, append([]uint64{1, deviceA, query, words[0] & 0xffffffff}, words...)...)
}

func (p *program) context(library string, devices uint64) {
	p.call("clCreateContext", library, aContext, 0, 0, aDispatch, devices, deviceA)
}

func (p *program) contextFromType(library string, class uint64) {
	p.call("clCreateContextFromType", library, aContext, 0, 0, aDispatch, class)
}

func (p *program) queue(library string, device uint64) {
	p.call("clCreateCommandQueue", library, 0x90+device, aContext, 0, aDispatch, device)
}

func TestPlacement(t *testing.T) {
	const nvidia, amd, intel, pocl = "libnvidia-opencl.so.580.1", "libamdocl64.so.2", "libigdrcl.so", "libpocl.so.2.10.0"
	const uuid = "00010203-0405-0607-0809-0a0b0c0d0e0f"
	h100 := hardware.Device{Key: "h100", Name: "H100", Vendor: hardware.VendorNVIDIA, PCI: "0000:17:00.0", UUID: "GPU-x"}
	twin := hardware.Device{Key: "twin", Name: "H100", Vendor: hardware.VendorNVIDIA, PCI: "0000:2a:00.0", UUID: "GPU-" + uuid}
	t400 := hardware.Device{Key: "t400", Name: "T400", Vendor: hardware.VendorNVIDIA, PCI: "0000:03:00.0"}
	radeon := hardware.Device{Key: "radeon", Vendor: hardware.VendorAMD, PCI: "0000:c1:00.0"}
	instinct := hardware.Device{Key: "instinct", Vendor: hardware.VendorAMD, PCI: "0000:c5:00.0"}
	arc := hardware.Device{Key: "arc", Vendor: hardware.VendorIntel, PCI: "0000:00:02.0"}
	partition := func(key string) hardware.Device {
		return hardware.Device{Key: key, Vendor: hardware.VendorNVIDIA, UUID: "MIG-" + key}
	}
	has := func(present ...hardware.Device) machine { return machine{hardware: present} }

	for name, test := range map[string]struct {
		machine  machine
		before   func(*program)
		device   string
		layering layering
	}{
		"a vendor's sole device": {has(radeon, h100), func(p *program) { p.context(nvidia, 1) }, "h100", independent},
		"Intel's":                {has(arc, h100), func(p *program) { p.context(intel, 1) }, "arc", independent},
		"AMD's":                  {has(radeon, h100), func(p *program) { p.context(amd, 1) }, "radeon", layered},
		"twins":                  {has(h100, twin), func(p *program) { p.ask(infoName, "H100", 0); p.context(nvidia, 1) }, "", independent},
		"by name":                {has(h100, t400), func(p *program) { p.ask(infoName, "T400", 0); p.context(nvidia, 1) }, "t400", independent},
		"by UUID": {has(h100, twin), func(p *program) {
			p.ask(infoUUID, "", 0x0706050403020100, 0x0f0e0d0c0b0a0908)
			p.context(nvidia, 1)
		}, "twin", independent},
		"by bus, asked later": {has(h100, twin), func(p *program) { p.context(nvidia, 1); p.ask(infoBusNVIDIA, "", 0x2a) }, "twin", independent},
		"by AMD's topology":   {has(radeon, instinct), func(p *program) { p.ask(infoTopologyAMD, "", 1, 0, 0xc5<<40); p.context(amd, 1) }, "instinct", layered},
		"one of two partitions": {has(partition("a"), partition("b")), func(p *program) {
			p.ask(infoPCI, "", 0x17<<32, 0)
			p.context(nvidia, 1)
		}, "", independent},
		"several devices": {has(h100, t400), func(p *program) { p.ask(infoName, "T400", 0); p.context(nvidia, 2) }, "", independent},
		"by its only queue": {has(h100, t400), func(p *program) {
			p.ask(infoName, "T400", 0)
			p.contextFromType(nvidia, deviceGPU)
			p.queue(nvidia, deviceA)
		}, "t400", independent},
		"queues on two devices": {has(h100, t400), func(p *program) {
			p.ask(infoName, "T400", 0)
			p.contextFromType(nvidia, deviceGPU)
			p.queue(nvidia, deviceA)
			p.queue(nvidia, deviceB)
		}, "", independent},
		"told of two devices": {has(h100, t400), func(p *program) {
			p.ask(infoName, "T400", 0)
			p.contextFromType(nvidia, deviceGPU)
			p.call("clGetContextInfo", "", 0, aContext, 0, 16)
			p.queue(nvidia, deviceA)
		}, "", independent},
		"Intel's runtime for CPUs": {has(arc), func(p *program) {
			p.ask(infoVendorID, "", hardware.VendorIntel)
			p.ask(infoType, "", deviceCPU)
			p.ask(infoName, "Xeon", 0)
			p.context("libintelocl.so", 1)
		}, "name:Intel OpenCL CPU", independent},
		"older than the trace":      {machine{hardware: []hardware.Device{radeon}, fileAt: "/opt/rocm/lib/" + amd}, func(*program) {}, "radeon", layered},
		"a nameless library":        {has(h100), func(p *program) { p.context("", 1) }, "", independent},
		"a nameless one beside AMD": {has(radeon), func(p *program) { p.context("", 1) }, "", undecided},
		"NVIDIA's table on the heap": {has(radeon, h100), func(p *program) {
			p.call("clGetDeviceIDs", "", 0, deviceA, allDevices, aDispatch)
			p.context("", 1)
		}, "h100", independent},
		"a nameless library's GPU":       {has(arc, h100), func(p *program) { p.contextFromType("", deviceGPU) }, "h100", independent},
		"a nameless library's CPU":       {has(radeon, h100), func(p *program) { p.contextFromType("", deviceCPU); p.queue("", deviceA) }, "", independent},
		"NVIDIA's, older than the trace": {machine{hardware: []hardware.Device{h100}, late: true}, func(*program) {}, "h100", independent},
		"a library named only later":     {has(radeon), func(p *program) { p.context("", 1); p.queue(amd, deviceA) }, "radeon", layered},

		"PoCL with no GPU":        {has(), func(p *program) { p.context(pocl, 1) }, "name:PoCL CPU", independent},
		"PoCL beside a GPU":       {has(h100), func(p *program) { p.context(pocl, 1) }, "", undecided},
		"PoCL, told to use a CPU": {machine{hardware: []hardware.Device{h100}, poclDevices: "pthread"}, func(p *program) { p.context(pocl, 1) }, "name:PoCL CPU", independent},
		"PoCL's first device": {has(h100), func(p *program) {
			p.call("clGetDeviceIDs", pocl, 0, deviceA, allDevices, aDispatch)
			p.context(pocl, 1)
		}, "name:PoCL CPU", independent},
		"PoCL's only device, by type": {has(h100), func(p *program) { p.contextFromType(pocl, deviceCPU) }, "name:PoCL CPU", independent},
		"PoCL's CPU, by name":         {has(radeon), func(p *program) { p.ask(infoName, "cpu-znver3-EPYC", 0); p.context(pocl, 1) }, "name:PoCL CPU", independent},
		"PoCL, told to use CUDA":      {machine{hardware: []hardware.Device{h100}, poclDevices: "cuda"}, func(p *program) { p.context(pocl, 1) }, "h100", layered},
		"PoCL on NVIDIA's GPU": {has(h100), func(p *program) {
			p.ask(infoType, "", deviceGPU)
			p.ask(infoVendorID, "", hardware.VendorNVIDIA)
			p.context(pocl, 1)
		}, "h100", layered},
		"PoCL on some GPU": {has(radeon), func(p *program) { p.contextFromType(pocl, deviceGPU) }, "", undecided},
	} {
		p := &program{translator: API.NewTranslator(&test.machine)}
		test.before(p)
		p.out.Events = nil
		p.call("clCreateBuffer", "", 1, aContext, 0, aDispatch, 0, 0, 64)

		buffer, got := p.out.Events[len(p.out.Events)-1], independent
		if gap, isGap := p.out.Events[0].Detail.(*events.Gap); isGap && gap.Kind == events.GapUnknownLayering {
			got = undecided
		} else if buffer.Traits&events.Layered != 0 {
			got = layered
		}
		expect.Equal(t, name+": layering", got, test.layering)
		expect.Equal(t, name+": device", append([]string{""}, test.machine.keys...)[buffer.Device], test.device)
	}
}
