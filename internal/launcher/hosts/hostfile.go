package hosts

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/text/spelling"
	"github.com/starling-mpi/starling/internal/text/textfile"
)

// ReadFile reads a hostfile in the dialect of Open MPI, of MPICH, of PBS, or in any mix of them.
func ReadFile(path string) (List, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return List{}, fmt.Errorf("hostfile: %w", err)
	}
	return ParseFile(path, text)
}

// ParseFile is ReadFile for text that has been read. name is for messages.
func ParseFile(name, text string) (List, error) {
	f := hostfile{List: List{path: name}, slotsLine: map[string]int{}}
	for line := range strings.Lines(Uncommented(text)) {
		f.line++
		if err := f.parseLine(line); err != nil {
			return List{}, fmt.Errorf("%s:%d: %w", name, f.line, err)
		}
	}
	if len(f.Hosts)+len(f.excluded) == 0 {
		return List{}, fmt.Errorf("%s names no host; a line looks like \"nodeA slots=4\"", name)
	}
	return f.List, nil
}

var comment = regexp.MustCompile(`(?:#|//).*|(?s:/\*.*?\*/)`)

// Uncommented returns the text of a hostfile or a rankfile without its #, // and /* */ comments. Each
// line keeps its number.
func Uncommented(text string) string {
	return comment.ReplaceAllStringFunc(text, func(c string) string { return " " + strings.Repeat("\n", strings.Count(c, "\n")) })
}

type hostfile struct {
	List
	line      int
	slotsLine map[string]int // It holds the line that gave each host's slots=.
}

func (f *hostfile) parseLine(line string) error {
	words := strings.Fields(strings.ReplaceAll(line, "=", " = "))
	if len(words) == 0 {
		return nil
	}
	if len(words) > 1 && words[1] == "=" {
		return fmt.Errorf("%q: a line starts with a host's name, as in \"nodeA slots=4\"", words[0]+"=")
	}
	if len(words) > 3 && strings.EqualFold(words[0], "rank") && words[2] == "=" {
		return f.Add(words[3] + ":1") // Each line of a rankfile is a slot.
	}
	if words[0][0] == '^' {
		return f.Add(words[0])
	}
	names, h, err := parseItem(words[0], slotPerCore)
	if err != nil {
		return err
	}
	given, err := f.parseSettings(words[1:])
	if err != nil {
		return err
	}
	if err := h.apply(given); err != nil {
		return err
	}
	if _, stated := given["slots"]; stated && names[0][0] != '+' {
		if err := f.noteSlots(names); err != nil {
			return err
		}
	}
	if err := f.mentionAll(names, h); err != nil {
		return err
	}
	return f.checkMax(names)
}

func (f *hostfile) noteSlots(names []string) error {
	for _, name := range names {
		key := strings.ToLower(name)
		if line, twice := f.slotsLine[key]; twice {
			return fmt.Errorf("\"slots\" of %s was given on line %d already; keep one, with the total", name, line)
		}
		f.slotsLine[key] = f.line
	}
	return nil
}

func (f *hostfile) checkMax(names []string) error {
	for _, name := range names {
		i, _ := f.find(name)
		if h := f.Hosts[i]; h.Max > 0 && h.Slots.Fixed > h.Max {
			return fmt.Errorf("\"max_slots=%d\" is below the %d slots of %s", h.Max, h.Slots.Fixed, name)
		}
	}
	return nil
}

// keywords gives the meaning of each word that may stand before an =, with hyphens as underscores.
var keywords = map[string]string{
	"slots": "slots", "cpu": "slots", "count": "slots",
	"max_slots": "max_slots", "max_cpu": "max_slots", "max_count": "max_slots",
	"slots_max": "max_slots", "cpu_max": "max_slots", "count_max": "max_slots",
	"user": "user", "username": "user", "user_name": "user",
	"port": "port",
	// The host knows its own hardware.
	"boards": "boards", "sockets": "sockets", "sockets_per_board": "sockets", "cores": "cores", "cores_per_socket": "cores",
}

// parseSettings reads the words KEY = VALUE ... that follow a host's name.
func (f *hostfile) parseSettings(words []string) (map[string]string, error) {
	given := map[string]string{}
	for len(words) > 0 {
		if words[0] == "=" || len(words) == 2 && words[1] == "=" {
			return nil, fmt.Errorf("%q is not a setting such as slots=4", strings.Join(words, ""))
		}
		if len(words) == 1 || words[1] != "=" {
			f.ignore(words[0])
			words = words[1:]
			continue
		}
		word := strings.ReplaceAll(strings.ToLower(words[0]), "-", "_")
		key, known := keywords[word]
		if !known {
			if near, found := spelling.Nearest(word, slices.Sorted(maps.Keys(keywords))); found {
				return nil, fmt.Errorf("unknown setting %q; did you mean %s?", words[0], near)
			}
			return nil, fmt.Errorf("unknown setting %q; a host takes slots, max_slots, user and port", words[0])
		}
		if _, twice := given[key]; twice {
			return nil, fmt.Errorf("%q is given twice; keep one", words[0])
		}
		given[key], words = words[2], words[3:]
	}
	return given, nil
}

// ignore passes over a loose word, as Open MPI does, and tells of the first.
func (f *hostfile) ignore(word string) {
	if f.Notices == nil {
		f.Notices = []string{fmt.Sprintf("%s:%d: %.40q is ignored; a line has one host, and settings such as slots=4", f.path, f.line, word)}
	}
}

func (h *Host) apply(given map[string]string) (err error) {
	if text, found := given["slots"]; found {
		if !h.implied {
			return fmt.Errorf("%q follows a count after the colon; keep one", "slots="+text)
		}
		n, err := ParseNumber(text, 0, MaxSlots)
		if err != nil {
			return fmt.Errorf("slots: %w", err)
		}
		h.Slots, h.implied = Slots{Fixed: n}, false
	}
	if text, found := given["max_slots"]; found {
		if h.Max, err = ParseNumber(text, 0, MaxSlots); err != nil {
			return fmt.Errorf("max_slots: %w", err)
		}
		if h.implied {
			h.Slots, h.implied = Slots{Fixed: h.Max}, false
		}
		if h.Max == 0 && h.Slots != (Slots{}) {
			return fmt.Errorf("%q is below the host's slots; slots=0 leaves a host unused", "max_slots="+text)
		}
	}
	if text, found := given["port"]; found {
		if h.Port, err = ParseNumber(text, 1, 65535); err != nil {
			return fmt.Errorf("port: %w", err)
		}
	}
	if user, found := given["user"]; found {
		h.User = user
		return checkWord("user", user)
	}
	return nil
}
