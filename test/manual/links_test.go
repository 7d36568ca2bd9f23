package manual

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	linkPattern    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	headingPattern = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor    = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN _-]`)
)

// anchors returns the names that GitHub gives to the page's headings.
func (p page) anchors() (anchors []string) {
	for _, match := range headingPattern.FindAllStringSubmatch(p.prose, -1) {
		anchors = append(anchors, strings.ReplaceAll(strings.ToLower(notInAnchor.ReplaceAllString(match[1], "")), " ", "-"))
	}
	return anchors
}

// links yields the relative links, each as a file from the root and an anchor.
func (p page) links(yield func(file, anchor string) bool) {
	for _, match := range linkPattern.FindAllStringSubmatch(spanPattern.ReplaceAllString(p.prose, ""), -1) {
		file, anchor, _ := strings.Cut(match[1], "#")
		if !strings.Contains(file, "://") && !yield(path.Join(path.Dir(p.name), cmp.Or(file, path.Base(p.name))), anchor) {
			return
		}
	}
}

func TestLinksResolve(t *testing.T) {
	anchors := map[string][]string{}
	for _, p := range pages(t) {
		anchors[p.name] = p.anchors()
	}
	for _, p := range pages(t) {
		for file, anchor := range p.links {
			_, err := os.Stat(filepath.Join(root, file))
			assert.NoError(t, err, p.name)
			if anchor != "" && !slices.Contains(anchors[file], anchor) {
				t.Errorf("%s links to #%s, but %s has only %q", p.name, anchor, file, anchors[file])
			}
		}
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	all, listed := pages(t), map[string]bool{}
	for file := range all[slices.IndexFunc(all, func(p page) bool { return p.name == "README.md" })].links {
		listed[file] = true
	}
	for _, p := range all {
		if path.Dir(p.name) == "docs" && !listed[p.name] {
			t.Errorf("README.md has no link to %s", p.name)
		}
	}
}
