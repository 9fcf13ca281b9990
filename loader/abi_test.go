package loader

import (
	"testing"
	"unsafe"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

func TestGoAgreesWithTheProbes(t *testing.T) {
	var head callHead
	var record probes.BpfCallRecord
	for name, pair := range map[string][2]uintptr{
		"AtReturn":          {uintptr(apis.AtReturn), uintptr(probes.BpfWhenAT_RETURN)},
		"AtEntry":           {uintptr(apis.AtEntry), uintptr(probes.BpfWhenAT_ENTRY)},
		"AtEntryAndFailure": {uintptr(apis.AtEntryAndFailure), uintptr(probes.BpfWhenAT_ENTRY_AND_FAILURE)},
		"AtEntryAndReturn":  {uintptr(apis.AtEntryAndReturn), uintptr(probes.BpfWhenAT_ENTRY_AND_RETURN)},
		"StatusZero":        {uintptr(apis.StatusZero), uintptr(probes.BpfSuccessSTATUS_ZERO)},
		"WithStack":         {uintptr(apis.WithStack), uintptr(probes.BpfStackPolicyWITH_STACK)},
		"RetainStack":       {uintptr(apis.RetainStack), uintptr(probes.BpfStackPolicyRETAIN_STACK)},
		"ReleaseStack":      {uintptr(apis.ReleaseStack), uintptr(probes.BpfStackPolicyRELEASE_STACK)},
		"StringBlob":        {uintptr(apis.StringBlob), uintptr(probes.BpfBlobKindSTRING_BLOB)},
		"ArrayBlob":         {uintptr(apis.ArrayBlob), uintptr(probes.BpfBlobKindARRAY_BLOB)},
		"FileNameBlob":      {uintptr(apis.FileNameBlob), uintptr(probes.BpfBlobKindFILE_NAME_BLOB)},
		"MaxValues":         {apis.MaxValues, uintptr(len(record.Values))},
		"MaxFilterValues":   {apis.MaxFilterValues, uintptr(len(probes.BpfHook{}.Filter))},
		"call's head":       {unsafe.Sizeof(head), valuesAt},
		"Result":            {unsafe.Offsetof(head.Result), unsafe.Offsetof(record.Result)},
		"Thread":            {unsafe.Offsetof(head.Thread), unsafe.Offsetof(record.Thread)},
		"Stack":             {unsafe.Offsetof(head.Stack), unsafe.Offsetof(record.Stack)},
		"LendStack":         {uintptr(apis.LendStack), uintptr(probes.BpfStackPolicyLEND_STACK)},
		"Unread":            {unsafe.Offsetof(head.Unread), unsafe.Offsetof(record.Unread)},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%s is %d in Go and %d in C", name, pair[0], pair[1])
		}
	}
}
