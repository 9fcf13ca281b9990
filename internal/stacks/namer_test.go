package stacks

import "testing"

func TestAFloodOfSmallStacksLeavesRoomForLargeOnesAndOtherUsers(t *testing.T) {
	n := &namer{unnamedByUser: map[uint32]int{}}
	frames := make([]*frame, 99)
	flood := &mergedStack{frames: frames, user: 1, small: true}
	for entered := 0; n.enter(flood); entered++ {
		if entered > maxUnnamedFrames {
			t.Fatal("the queue has no bound")
		}
	}
	if !n.enter(&mergedStack{frames: frames, user: 1}) {
		t.Error("the same user's large allocation found no room")
	}
	if !n.enter(&mergedStack{frames: frames, user: 2, small: true}) {
		t.Error("another user's small allocation found no room")
	}
}
