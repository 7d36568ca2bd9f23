package container

import "sync"

// A SyncMap is a map with a lock. It stands in for sync.Map where reads are rare, because the compiler builds
// that one's tree anew in every package that can reach it through a field, which takes longer than most packages do.
type SyncMap[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

// Load returns a key's value, if it has one.
func (m *SyncMap[K, V]) Load(key K) (value V, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, ok = m.values[key]
	return value, ok
}

// Store sets a key's value.
func (m *SyncMap[K, V]) Store(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.set(key, value)
}

// LoadOrStore returns a key's value, which it first sets if there is none.
func (m *SyncMap[K, V]) LoadOrStore(key K, value V) (actual V, loaded bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if actual, loaded = m.values[key]; loaded {
		return actual, true
	}
	m.set(key, value)
	return value, false
}

func (m *SyncMap[K, V]) set(key K, value V) {
	if m.values == nil {
		m.values = map[K]V{}
	}
	m.values[key] = value
}
