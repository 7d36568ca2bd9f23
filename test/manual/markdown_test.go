package manual

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A page is a Markdown file, split into code blocks and the rest.
type page struct {
	name   string // It is the path from the root.
	prose  string // The blocks' lines are empty in it.
	blocks []block
}

type block struct {
	page     string
	line     int
	language string // It is empty if the block is indented, or names none.
	text     string
}

func (b block) String() string { return fmt.Sprintf("%s:%d", b.page, b.line) }

// commandCell ends a table's row with a go command, which counts as a block.
var commandCell = regexp.MustCompile("\\| `(go [^`]+)` \\|$")

func parsePage(name, text string) page {
	p := page{name: name}
	var prose []string
	var open *block
	fenced, indent, previous := false, "", ""
	for i, line := range strings.Split(text, "\n") {
		trimmed := strings.TrimLeft(line, " ")
		language, isFence := strings.CutPrefix(trimmed, "```")
		indented := strings.HasPrefix(line, "    ")
		if open != nil && !fenced && !indented {
			p.blocks, open = append(p.blocks, *open), nil
		}
		kept := ""
		switch {
		case open != nil && fenced && isFence:
			p.blocks, open = append(p.blocks, *open), nil
		case open != nil:
			open.text += strings.TrimPrefix(line, indent) + "\n"
		case isFence:
			open, fenced, indent = &block{name, i + 1, language, ""}, true, strings.TrimSuffix(line, trimmed)
		case indented && previous == "":
			open, fenced, indent = &block{name, i + 1, "", line[4:] + "\n"}, false, "    "
		default:
			kept = line
		}
		if cell := commandCell.FindStringSubmatch(kept); cell != nil {
			p.blocks = append(p.blocks, block{name, i + 1, "sh", cell[1] + "\n"})
		}
		prose, previous = append(prose, kept), line
	}
	if open != nil {
		p.blocks = append(p.blocks, block{name, open.line, "unclosed", open.text})
	}
	p.prose = strings.Join(prose, "\n")
	return p
}

var spanPattern = regexp.MustCompile("`([^`]+)`")

// spans returns the code within the prose.
func (p page) spans() (spans []string) {
	for _, match := range spanPattern.FindAllStringSubmatch(p.prose, -1) {
		spans = append(spans, strings.Join(strings.Fields(match[1]), " "))
	}
	return spans
}

func pages(t *testing.T) (all []page) {
	for name, text := range workingTree(t) {
		if hasType(name, ".md") {
			all = append(all, parsePage(name, text))
		}
	}
	require.Greater(t, len(all), 10)
	return all
}

func TestParsePage(t *testing.T) {
	p := parsePage("p.md", "a `b\nc`\n\n    d\n    e\n- f\n  ```sh\n  `g`\n  ```\n```\nh")
	require.Equal(t, []block{{"p.md", 4, "", "d\ne\n"}, {"p.md", 7, "sh", "`g`\n"}, {"p.md", 10, "unclosed", "h\n"}}, p.blocks)
	require.Equal(t, []string{"b c"}, p.spans())
}
