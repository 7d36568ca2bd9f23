package job

import (
	"maps"
	"slices"
)

// AwaitedRequests returns the requests that a goroutine is blocked on or that have an open Done channel, but
// for those of Conditions. One may be listed twice. It needs the lock.
func (d *Driver) AwaitedRequests() []*Request {
	requests := slices.Collect(maps.Keys(d.signalled))
	for _, w := range d.waiters {
		requests = append(requests, w.requests...)
	}
	return slices.DeleteFunc(requests, func(r *Request) bool {
		return slices.ContainsFunc(d.conditions, func(c condition) bool { return c.request == r })
	})
}
