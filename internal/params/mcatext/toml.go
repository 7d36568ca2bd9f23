package mcatext

import (
	"errors"
	"fmt"
	"strings"

	"github.com/BurntSushi/toml"
)

// maxTOML is the length in bytes of the longest parameter file in TOML.
const maxTOML = 256 << 10

// componentsKey names a framework's own list inside its table, since TOML cannot have both
// btl = "self,tcp" and [btl.tcp].
const componentsKey = "components"

// parseTOML joins the names of nested tables with underscores.
func parseTOML(path, text string) ([]Setting, error) {
	if len(text) > maxTOML {
		return nil, fmt.Errorf("%s: %d bytes is over the limit of %d for TOML", path, len(text), maxTOML)
	}
	var root map[string]any
	meta, err := DecodeTOML(text, &root)
	if err != nil {
		return nil, explainTOML(path, err)
	}
	var settings []Setting
	for _, key := range meta.Keys() {
		var node any = root
		for _, part := range key {
			table, _ := node.(map[string]any)
			node = table[part]
		}
		if _, isTable := node.(map[string]any); isTable {
			continue
		}
		name := strings.ToLower(strings.Join(key, "_"))
		if len(key) == 2 {
			name = strings.TrimSuffix(name, "_"+componentsKey)
		}
		v, ok := tomlText(node)
		if !ok {
			return nil, fmt.Errorf("%s: %s must be a string, a number, a boolean or an array of those", path, key)
		}
		settings = append(settings, Setting{name, v, path})
	}
	return settings, nil
}

func tomlText(node any) (string, bool) {
	switch node := node.(type) {
	case string, int64, float64, bool:
		return fmt.Sprint(node), true
	case []any:
		words := make([]string, len(node))
		for i, element := range node {
			var ok bool
			if words[i], ok = tomlText(element); !ok {
				return "", false
			}
		}
		return strings.Join(words, ","), true
	}
	return "", false
}

func explainTOML(path string, err error) error {
	syntax, ok := errors.AsType[toml.ParseError](err)
	if !ok {
		return fmt.Errorf("%s: %w", path, err)
	}
	hint := `in TOML, words and sizes need quotes: btl = "self,tcp", eager_limit = "8k"`
	if syntax.Message == tooNested {
		hint = "use name = value lines in a .conf file"
	} else if strings.Contains(syntax.Message, "already") {
		hint = `set each name once; beside [btl.tcp], write the list as ` + componentsKey + ` = "self,tcp" under [btl]`
	}
	return fmt.Errorf("%s:%d: %s (%s)", path, syntax.Position.Line, syntax.Message, hint)
}
