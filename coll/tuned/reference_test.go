package tuned

//go:generate go test -run TestReferencePage -update

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "write the reference page, rather than check it")

const referencePath = "../../docs/algorithm-reference.md"

const referenceIntroduction = `<!-- Generated from the declarations by "go generate ./coll/tuned". DO NOT EDIT. -->

# Algorithm reference

The algorithms of coll/tuned, and the built-in tables that choose among them. The first row that fits a call
wins. [Choosing algorithms](collectives-tuning.md) says which bytes count, how to force an algorithm, and how to write a table.
An id is a collective's number in Open MPI's rules files.
`

func TestReferencePage(t *testing.T) {
	var page strings.Builder
	page.WriteString(referenceIntroduction)
	for _, set := range algorithmSets {
		writeAlgorithmSet(&page, set)
	}
	if *update {
		require.NoError(t, os.WriteFile(referencePath, []byte(page.String()), 0o644))
	}
	committed, err := os.ReadFile(referencePath)
	require.NoError(t, err)
	require.Equal(t, page.String(), string(committed), "the page is stale; run: go generate ./coll/tuned")
}

func writeAlgorithmSet(page *strings.Builder, set *algorithmSet) {
	fmt.Fprintf(page, "\n## %s\n\nId %d; forced by `coll_tuned_%[1]s_algorithm`.\n\n", set.name, set.id)
	page.WriteString("| Number | Name | Runs as | Needs |\n| --- | --- | --- | --- |\n")
	for i, entry := range set.names {
		name, other, isAlias := strings.Cut(entry, "=")
		conditions := set.needs[slices.Index(set.algorithms, cmp.Or(other, name))]
		if isAlias {
			other = "`" + other + "`"
		}
		fmt.Fprintf(page, "| %d | `%s` | %s | %s |\n", i+1, name, other, describeNeeds(conditions))
	}
	page.WriteString("\n| Ranks | Bytes | Only with | Default |\n| --- | --- | --- | --- |\n")
	for _, r := range set.defaults {
		fmt.Fprintf(page, "| %s | %s | %s | `%s`%s |\n", describeInterval(r.ranks, strconv.Itoa), describeInterval(r.bytes, formatSize),
			describeNeeds(r.when), r.use, describeOptions(r.options))
	}
}

func describeNeeds(n needs) string {
	var words []string
	for bit, word := range []string{"a commutative operation", "a power of two of ranks", "an even number of ranks", "two ranks", "ranks that share cores"} {
		if n&(1<<bit) != 0 {
			words, n = append(words, word), n&^(1<<bit)
		}
	}
	if n != 0 {
		panic("a condition has no words")
	}
	return strings.Join(words, ", ")
}

func describeInterval(i interval, format func(int) string) string {
	switch {
	case i == interval{}:
		return "any"
	case i.end == 0:
		return "from " + format(i.lo)
	case i.lo == 0:
		return "up to " + format(i.end-1)
	}
	return format(i.lo) + " to " + format(i.end-1)
}

func describeOptions(o options) (text string) {
	if o.segment > 0 {
		text += ", segments of " + formatSize(o.segment)
	}
	if o.fanout > 0 {
		text += ", fan-out " + strconv.Itoa(o.fanout)
	}
	if o.requests > 0 {
		text += ", " + strconv.Itoa(o.requests) + " requests"
	}
	return text
}

func formatSize(bytes int) string {
	switch {
	case bytes%(1<<20) == 0:
		return fmt.Sprint(bytes>>20, " MiB")
	case bytes%(1<<10) == 0:
		return fmt.Sprint(bytes>>10, " KiB")
	}
	return fmt.Sprint(bytes, " B")
}
