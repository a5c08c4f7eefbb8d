package parallel

import "sync"

// A Memo works out the value of each key once, however many ask at the same time.
// The zero value is ready to use.
type Memo[K comparable, V any] struct {
	outcomes sync.Map // K to func() (V, error)
}

// Try returns what find gave when key was first asked for, an error too.
func (m *Memo[K, V]) Try(key K, find func() (V, error)) (V, error) {
	outcome, known := m.outcomes.Load(key)
	if !known {
		outcome, _ = m.outcomes.LoadOrStore(key, sync.OnceValues(find))
	}
	return outcome.(func() (V, error))()
}

// Get is [Memo.Try] for what cannot fail.
func (m *Memo[K, V]) Get(key K, find func(K) V) V {
	value, _ := m.Try(key, func() (V, error) { return find(key), nil })
	return value
}

// Set replaces what is known of key.
func (m *Memo[K, V]) Set(key K, value V) {
	m.outcomes.Store(key, func() (V, error) { return value, nil })
}

// Clear forgets all keys.
func (m *Memo[K, V]) Clear() { m.outcomes.Clear() }
