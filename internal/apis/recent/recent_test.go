package recent

import "testing"

func TestKeepsWhatIsInUse(t *testing.T) {
	var m Map[int]
	m.Put(1, 10)
	m.Put(2, 20)
	for key := range uint64(5 * generation) {
		m.Put(100+key, 0)
		m.Get(1)
	}
	used, _ := m.Get(1)
	_, unusedKept := m.Get(2)
	if size := len(m.young) + len(m.old); used != 10 || unusedKept || size > 2*generation {
		t.Errorf("the one in use is %d, the other is kept: %t, among %d", used, unusedKept, size)
	}
}

func TestDeleteReachesBothGenerations(t *testing.T) {
	var m Map[int]
	for key := range uint64(generation + 1) {
		m.Put(key, 1)
	}
	m.Get(0)
	m.Delete(0)
	if _, found := m.Get(0); found {
		t.Error("a deleted key came back")
	}
}
