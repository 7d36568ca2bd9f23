//go:build !race

package cpu

import "sync/atomic"

// Publish is word.Store, for a word whose cache line the caller has just written and another processor
// is watching. Go's store is an exchange, which starts only when the earlier writes are done, so the
// watcher can take the line away in between. Here all the writes go out together, and a fence follows.
//
//go:noescape
func Publish(word *atomic.Uint64, v uint64)

// Release is Publish without the fence: a later load may be done before other processors see the store.
//
//go:noescape
func Release(word *atomic.Uint64, v uint64)
