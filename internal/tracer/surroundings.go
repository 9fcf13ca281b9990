package tracer

import (
	"bytes"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
)

// A program must not be able to make us read its mappings at every call.
const rereadMappingsAfter = 10 * time.Millisecond

// surroundings answers a translator's questions about its process.
type surroundings struct {
	pid     int
	late    bool
	stuck   bool
	devices *devices

	environment []byte
	files       []procs.Mapping
	filesRead   time.Time
}

func (s *surroundings) Late() bool { return s.late }

func (s *surroundings) Hardware() []hardware.Device { return s.devices.hardware() }

func (s *surroundings) Device(key, name string, totalBytes uint64) events.DeviceID {
	return s.devices.identify(key, name, totalBytes)
}

func (s *surroundings) Capacity(id events.DeviceID) uint64 { return s.devices.capacities[id] }

func (s *surroundings) FileAt(address uint64) string {
	holds := func(mapping procs.Mapping) bool { return mapping.Start <= address && address < mapping.End }
	if !slices.ContainsFunc(s.files, holds) && time.Since(s.filesRead) > rereadMappingsAfter {
		if mappings := ask(s.pid, &s.stuck, func() []procs.Mapping { all, _ := procs.Mappings(s.pid); return all }); mappings != nil {
			s.files = withZeroedData(mappings)
		}
		s.filesRead = time.Now()
	}
	if at := slices.IndexFunc(s.files, holds); at >= 0 {
		return s.files[at].Path
	}
	return ""
}

// withZeroedData returns the mappings of files, each with the anonymous one that
// directly follows it, which is where a library's .bss lies.
func withZeroedData(mappings []procs.Mapping) (files []procs.Mapping) {
	for i, mapping := range mappings {
		switch {
		case mapping.Inode != 0:
			files = append(files, mapping)
		case i > 0 && mapping.Path == "" && mappings[i-1].Inode != 0 && mappings[i-1].End == mapping.Start:
			files[len(files)-1].End = mapping.End
		}
	}
	return files
}

func (s *surroundings) Getenv(name string) (value string, known bool) {
	if len(s.environment) == 0 {
		s.environment = ask(s.pid, &s.stuck, func() []byte { return procs.Environment(s.pid) })
	}
	for variable := range bytes.SplitSeq(s.environment, []byte{0}) {
		if value, found := bytes.CutPrefix(variable, []byte(name+"=")); found {
			return string(value), true
		}
	}
	return "", len(s.environment) > 0
}
