// Package p2p checks point-to-point messages on every fabric: their data, order, flow control and
// progress, from one goroutine and from many.
package p2p
