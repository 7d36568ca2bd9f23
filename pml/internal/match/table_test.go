package match

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTableSpreadsUsualKeys(t *testing.T) {
	for name, keyAt := range map[string]func(int) Key{
		"tags":         func(i int) Key { return KeyOf(0, i) },
		"strided tags": func(i int) Key { return KeyOf(0, i<<12) },
		"sources":      func(i int) Key { return KeyOf(i, 7) },
		"both":         func(i int) Key { return KeyOf(i%300, i/300) },
	} {
		const keys = 100_000
		var tab Table[int]
		for i := range keys {
			tab.Push(keyAt(i), new(Entry[int]))
		}
		steps := 0
		for i := range keys {
			for e := tab.buckets[tab.bucket(keyAt(i))]; e.key != keyAt(i); e = e.nextKey {
				steps++
			}
		}
		require.Less(t, steps, keys, name)
	}
}
