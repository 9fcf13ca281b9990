package refcount_test

import (
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/apistest"
	"github.com/gpumemtop/gpumemtop/internal/apis/refcount"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
)

const storage, mapping, owner = 1, 2, 7

type translator struct{ *refcount.Table }

func (t translator) Translate(call *apis.Call, out *apis.Emitter) {
	switch v := call.Values; call.Hook.Symbol {
	case "open":
		if event := t.Open(out, storage, v[0], owner); event != nil {
			event.Kind, event.Size = events.KindManaged, v[1]
		}
	case "import":
		t.Import(out, v[0], owner)
	case "release":
		t.Release(call, out, storage)
	case "map":
		t.Map(out, v[0], v[1], 0, v[2], owner)
	case "unmap":
		t.Unmap(call, out)
	case "drop":
		t.DropOwned(out, owner)
	}
}

func start(t *testing.T) *apistest.Process {
	values := make([]apis.Value, 3)
	return apistest.Start(t, &apis.API{
		Name: "test",
		Hooks: []apis.Hook{
			{Symbol: "open", Values: values}, {Symbol: "import", Values: values}, {Symbol: "map", Values: values}, {Symbol: "drop"},
			{Symbol: "release", When: apis.AtEntryAndFailure, Values: values},
			{Symbol: "unmap", When: apis.AtEntryAndFailure, Values: values},
		},
		Types:         []events.Type{{ID: storage, API: "test", Name: "storage"}, {ID: mapping, API: "test", Name: "mapping"}},
		NewTranslator: func(apis.Process) apis.Translator { return translator{refcount.New(storage, mapping)} },
	}, apistest.Machine{})
}

func expectHeld(t *testing.T, p *apistest.Process, when string, bytes uint64) {
	t.Helper()
	expect.Equal(t, when, p.Held()["kind:managed"], bytes)
}

func TestAnObjectOpenedTwiceIsOneObject(t *testing.T) {
	p := start(t)
	p.Call("open", 1, 100)
	p.Call("open", 1, 100)
	p.Call("release", 1)
	expectHeld(t, p, "after one release", 100)
	p.Call("release", 1)
	expectHeld(t, p, "after both", 0)
	p.Call("open", 1, 30)
	expectHeld(t, p, "with the handle used again", 30)
}

func TestAFailedReleaseIsUndoneOnItsOwnThread(t *testing.T) {
	p := start(t)
	p.Call("open", 1, 100)
	p.Call("open", 2, 20)
	end := p.Begin("release", 1)
	p.Thread = 2
	p.Call("release", 2)
	end(1)
	expectHeld(t, p, "after the failure", 100)
	p.Call("release", 1)
	expectHeld(t, p, "after a release that works", 0)
}

func TestMappingsKeepTheirStorage(t *testing.T) {
	for name, second := range map[string]uint64{"side by side": 0x2000, "with a hole between": 0x3000} {
		p := start(t)
		for handle, address := range map[uint64]uint64{1: 0x1000, 2: second, 3: second + 0x1000} {
			p.Call("open", handle, 0x1000)
			p.Call("map", address, 0x1000, handle)
			p.Call("release", handle)
		}
		expectHeld(t, p, name+": released", 0x3000)
		p.Begin("unmap", 0x1000, second)(1)
		expectHeld(t, p, name+": after a failed unmap", 0x3000)
		p.Call("unmap", 0x1000, second)
		expectHeld(t, p, name+": with the first two unmapped", 0x1000)
	}
}

func TestAnImportCountsAsItIsMapped(t *testing.T) {
	p := start(t)
	p.Call("import", 1)
	expect.Equal(t, "unmapped", p.Held(), map[string]uint64{})
	p.Call("map", 0x1000, 512, 1)
	expect.Equal(t, "mapped", p.Held(), map[string]uint64{"kind:imported": 512})
}

func TestAnOwnersEndIsFinal(t *testing.T) {
	p := start(t)
	p.Call("open", 1, 100)
	p.Call("map", 0x1000, 100, 1)
	p.Call("drop")
	expectHeld(t, p, "dropped", 0)
	p.Call("open", 1, 40)
	p.Call("unmap", 0x1000, 100)
	expectHeld(t, p, "a new object with the old handle", 40)
}
