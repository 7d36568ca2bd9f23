package collectives

import "testing"

func TestSMGathervAndScatterv(t *testing.T) { checkInSM(t, "gatherv", "scatterv") }
