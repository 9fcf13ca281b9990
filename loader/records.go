package loader

import (
	"bytes"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

type anyRecord interface {
	probes.BpfRecordHead | probes.BpfProcessRecord | probes.BpfMappingRecord | probes.BpfLifecycleRecord | probes.BpfMappedFile |
		probes.BpfNoticeRecord | callHead
}

// view reads a record in place.
func view[T anyRecord](record []byte) *T {
	return (*T)(unsafe.Pointer(unsafe.SliceData(record[:unsafe.Sizeof(*new(T))])))
}

func typeOf(record []byte) probes.BpfRecordType {
	return probes.BpfRecordType(view[probes.BpfRecordHead](record).Type)
}

func has(head *probes.BpfRecordHead, flag probes.BpfRecordFlag) bool {
	return probes.BpfRecordFlag(head.Flags)&flag != 0
}

func processOf(serial uint32, ids probes.BpfProcessIds) source.Process {
	return source.Process{Serial: serial, HostPID: int(ids.HostPid), PID: int(ids.LocalPid)}
}

func identityOf(record *probes.BpfProcessRecord) source.Identity {
	identity := source.Identity{
		Process:  processOf(record.Head.Serial, record.Ids),
		InnerPID: int(record.InnerPid), UID: record.Ids.Uid,
		SinceBoot: record.StartBoottime, Name: unix.ByteSliceToString(record.Name[:]),
		CommandCut: record.CommandSize == 0 || int(record.CommandSize) == len(record.Command),
	}
	for _, ancestor := range record.Ancestors {
		if ancestor == 0 {
			break
		}
		identity.Ancestors = append(identity.Ancestors, int(ancestor))
	}
	if command := bytes.TrimSuffix(record.Command[:record.CommandSize], []byte{0}); len(command) > 0 {
		identity.Command = strings.Split(string(command), "\x00")
	}
	for hierarchy := range record.Cgroups {
		var path string
		for _, name := range record.Cgroups[hierarchy] {
			if name[0] != 0 {
				path = "/" + unix.ByteSliceToString(name[:]) + path
			}
		}
		identity.Cgroups = append(identity.Cgroups, path)
	}
	return identity
}

// pathOf returns the mapped file's path inside its process's root. If the probe did
// not get as far as that root, the path is relative.
func pathOf(record *probes.BpfMappingRecord) string {
	names := strings.Split(strings.TrimSuffix(string(record.Path[:record.PathSize]), "\x00"), "\x00")
	if has(&record.Head, probes.BpfRecordFlagWHOLE_PATH) {
		names = append(names, "")
	}
	slices.Reverse(names)
	return strings.Join(names, "/")
}
