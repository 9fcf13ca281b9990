package loader

import (
	"slices"
	"testing"
	"time"
)

func TestUrgentTasksPassThoseThatWait(t *testing.T) {
	q := newTaskQueue()
	var order []int
	note := func(n int) func() { return func() { order = append(order, n) } }
	q.post(func() {
		q.postUrgent(note(1))
		q.postUrgent(note(2))
	})
	q.post(note(3))
	go q.run(time.Hour, func() {}, note(5))
	q.do(note(4))
	if q.stop(); !slices.Equal(order, []int{1, 2, 3, 4, 5}) {
		t.Errorf("they ran in the order %v", order)
	}
}
