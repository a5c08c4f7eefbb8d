package mirror

import (
	"bytes"
	"context"
	"sync"

	json "github.com/go-json-experiment/json/v1"

	"rcache/cache"
	"rcache/verify"
)

// A ledger remembers the files of one mirror that were found right, so that
// only new and changed ones are read again. Losing it costs nothing but time.
type ledger struct {
	store cache.Store
	key   string

	mu      sync.Mutex
	stamps  map[string]stamp // by path
	changed bool
}

type stamp struct {
	Size int64 `json:"size"`
	Time int64 `json:"time"`
}

func stampOf(info cache.Info) stamp { return stamp{info.Size, info.ModTime.UnixNano()} }

// openLedger returns nil, which remembers nothing, for a mirror that has no place for one.
func (m *Mirror) openLedger(ctx context.Context) *ledger {
	if m.Ledgers == nil {
		return nil
	}
	l := &ledger{store: m.Ledgers, key: verify.Sum([]byte(m.Store.Location(""))).Hex() + ".json"}
	const largest = 256 << 20
	data, _ := cache.ReadAll(ctx, l.store, l.key, largest)
	if json.Unmarshal(data, &l.stamps) != nil || l.stamps == nil {
		l.stamps = map[string]stamp{}
	}
	return l
}

func (l *ledger) has(path string, info cache.Info) bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stamps[path] == stampOf(info)
}

func (l *ledger) add(path string, info cache.Info) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stamps[path], l.changed = stampOf(info), true
}

func (l *ledger) save(ctx context.Context) {
	if l != nil && l.changed {
		data, _ := json.Marshal(l.stamps) // numbers always encode
		_ = l.store.Put(context.WithoutCancel(ctx), l.key, bytes.NewReader(data), int64(len(data)))
	}
}
