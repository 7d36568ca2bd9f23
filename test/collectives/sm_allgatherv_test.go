package collectives

import "testing"

func TestSMAllgatherv(t *testing.T) { checkInSM(t, "allgatherv") }
