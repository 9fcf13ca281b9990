package report

import (
	"bufio"
	"io"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// Numbers from Perfetto's protos: trace, trace_packet, track_descriptor,
// counter_descriptor and track_event.
const (
	tracePacket = 1

	packetTimestamp  = 8
	packetSequence   = 10
	packetTrackEvent = 11
	packetTrack      = 60

	trackUUID    = 1
	trackName    = 2
	trackParent  = 5
	trackCounter = 8

	counterUnit = 3
	unitBytes   = 3

	eventType    = 9
	eventTrack   = 11
	eventName    = 23
	eventCounter = 30
	typeInstant  = 3
	typeCounter  = 4
)

// message is an encoded protocol buffer.
type message []byte

func (m message) number(field protowire.Number, value uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), value)
}

func (m message) bytes(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

type perfettoTrace struct {
	out    *bufio.Writer
	tracks uint64
}

func (t *perfettoTrace) packet(fields message) {
	_, _ = t.out.Write(message{}.bytes(tracePacket, fields.number(packetSequence, 1))) // Flush repeats any error
}

func (t *perfettoTrace) track(name string, fields message) (uuid uint64) {
	t.tracks++
	t.packet(message{}.bytes(packetTrack, fields.number(trackUUID, t.tracks).bytes(trackName, []byte(name))))
	return t.tracks
}

func (t *perfettoTrace) event(at time.Duration, track uint64, fields message) {
	t.packet(message{}.number(packetTimestamp, uint64(at)).bytes(packetTrackEvent, fields.number(eventTrack, track)))
}

func (t *perfettoTrace) instant(at time.Duration, track uint64, text string) {
	t.event(at, track, message{}.number(eventType, typeInstant).bytes(eventName, []byte(safetext.Line(text))))
}

func (t *perfettoTrace) counter(line track, parent uint64, end time.Duration) {
	name := line.name
	if line.certainty != snapshot.Exact {
		name = words.Mark(line.certainty) + " " + name
	}
	uuid := t.track(name, message{}.number(trackParent, parent).bytes(trackCounter, message{}.number(counterUnit, unitBytes)))
	var level uint64
	for _, point := range line.series {
		level = point.Bytes
		t.event(point.At, uuid, message{}.number(eventType, typeCounter).number(eventCounter, level))
	}
	t.event(end, uuid, message{}.number(eventType, typeCounter).number(eventCounter, level))
}

// writePerfetto writes a counter track for each device and process, and a track of
// notes with the peak, failed calls, findings and doubts.
func writePerfetto(w io.Writer, in Input) error {
	s, end := in.Snapshot, in.Snapshot.Now
	t := &perfettoTrace{out: bufio.NewWriter(w)}
	devices, processes := t.track("GPU memory by device", nil), t.track("GPU memory by process", nil)
	for _, line := range in.tracks() {
		if line.OfDevice {
			t.counter(line, devices, end)
		} else {
			t.counter(line, processes, end)
		}
	}
	notes := t.track("gpumemtop", nil)
	if s.Memory.Peak > 0 {
		t.instant(s.Memory.PeakAt, notes, "peak "+words.Bytes(s.Memory.Peak, s.Certainty))
	}
	for _, marker := range in.markers() {
		t.instant(marker.at, notes, marker.text)
	}
	for _, finding := range s.Findings {
		t.instant(end, notes, finding.Summary)
	}
	for _, doubt := range in.doubts() {
		t.instant(end, notes, doubt)
	}
	return t.out.Flush()
}
