package core

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOneSlowRunDoesNotDelayTheNext(t *testing.T) {
	var p pacer
	p.ran(time.Now())
	p.ran(time.Now().Add(-time.Hour))
	require.Less(t, p.pause, timeShare*time.Hour)
	p.ran(time.Now().Add(-time.Hour))
	require.GreaterOrEqual(t, p.pause, timeShare*time.Hour)
}
