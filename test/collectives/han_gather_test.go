package collectives

import "testing"

func TestHanGatherAndScatter(t *testing.T) {
	for _, s := range []setup{
		onNodes("a,b", false, 3, 4, 7), onNodes("a,b,c", false, 8), onNodes("a:2,b:3,c:1", true, 3, 5, 6),
		onNodes("a:4,b:5", true, 9).with("pml_ob1_unexpected_limit", "0"),
	} {
		s.Collectives = []string{"gather", "scatter"}
		check(t, s)
		checkMismatch(t, s, 6)
	}
	large := onNodes("a,b:2", false, 5)
	large.Collectives, large.Sizes, large.Calls = []string{"gather", "scatter"}, []int{20_003}, 5
	check(t, large)
}
