package main

import (
	"fmt"
	"io"
)

const noGain = "no algorithm is clearly faster than the default"

// print shows the default and the fastest of tuned's algorithms at each size, and what comes of it.
func (v verdict) print(out io.Writer, ranks int) {
	fmt.Fprintf(out, "# %s on %d ranks, in microseconds\n%9s %12s %-28s %12s %-23s %s\n", v.name, ranks, "bytes", "default", "", "tuned's best", "", "rule")
	for i, size := range v.sizes {
		standard, best, ruled := size.timings[byDefault], size.timings[size.fastest()], "-"
		if v.picks != nil && v.picks[i] != byDefault {
			ruled = size.timings[v.picks[i]].algorithm
		}
		fmt.Fprintf(out, "%9d %12.2f %-28s %12.2f %-23s %s\n", size.bytes,
			standard.median(), standard.component+" "+standard.algorithm, best.median(), best.algorithm, ruled)
	}
	if v.picks == nil {
		fmt.Fprintf(out, "No rules: %s.\n", noGain)
	}
	fmt.Fprintln(out)
}

// rulesFile gives a collective without rules an empty list, which lets the file load even if that is
// all it has. TOML wants such keys before the first table.
func rulesFile(verdicts []verdict, ranks int) []byte {
	text := fmt.Appendf(nil, "# Rules for coll_tuned_dynamic_rules_filename, measured by mpibench tune on %d ranks.\n\n", ranks)
	for _, v := range verdicts {
		if v.picks == nil {
			text = fmt.Appendf(text, "%s = [] # %s\n", v.name, noGain)
		}
	}
	for _, v := range verdicts {
		for _, r := range v.rules() {
			text = fmt.Appendf(text, "\n[[%s]]\nalgorithm = %q\nmin_ranks = %d\nmax_ranks = %[3]d\n", v.name, r.algorithm, ranks)
			if v.tested != noBytes {
				text = fmt.Appendf(text, "min_bytes = %d\nmax_bytes = %d\n", r.minBytes, r.maxBytes)
			}
		}
	}
	return text
}
