package hosts

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

const maxNameLength = 255

// Add reads the value of a --host option, such as "a,joe@b:4,c:*,n[1-8]:2", into l.
func (l *List) Add(value string) error {
	for _, item := range splitOutsideBrackets(value) {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		item, exclude := strings.CutPrefix(item, "^")
		names, h, err := parseItem(item, oneSlot)
		if err == nil && exclude {
			err = l.exclude(names)
		} else if err == nil {
			err = l.mentionAll(names, h)
		}
		if err != nil {
			return err
		}
	}
	if len(l.Hosts)+len(l.excluded) == 0 {
		return errors.New("it names no host; a list looks like a:4,b:2")
	}
	return nil
}

func (l *List) mentionAll(names []string, h Host) error {
	for _, h.Name = range names {
		if err := l.mention(h); err != nil {
			return err
		}
	}
	return nil
}

func (l *List) exclude(names []string) error {
	if l.excluded = append(l.excluded, names...); len(l.excluded) > MaxHosts {
		return fmt.Errorf("more than %d hosts are excluded, which is the limit", MaxHosts)
	}
	if strings.HasPrefix(names[0], "+") {
		return fmt.Errorf("^%s: exclude a host by its name", names[0])
	}
	return nil
}

var (
	nthHost    = regexp.MustCompile(`^\+[nN](\d{1,9})$`)
	emptyHosts = regexp.MustCompile(`^\+[eE](?::(\d{1,9}))?$`)
)

// parseItem reads [USER@]NAMES[:COUNT], +nN[:COUNT] or +e[:HOSTS]. It returns the names, and a Host that has all but a name.
func parseItem(item string, implied Slots) (names []string, h Host, err error) {
	if match := emptyHosts.FindStringSubmatch(item); match != nil {
		n, _ := strconv.Atoi(match[1])
		return []string{item}, Host{Slots: implied, implied: true, relative: relative{empty: true, n: n}}, nil
	}
	if user, rest, found := strings.Cut(item, "@"); found {
		if err := checkWord("user", user); err != nil {
			return nil, h, err
		}
		h.User, item = user, rest
	}
	pattern, count, counted := item, "", false
	if i := strings.LastIndexByte(item, ':'); i >= 0 && !isAddress(item) {
		pattern, count, counted = item[:i], item[i+1:], true
	}
	switch {
	case !counted:
		h.Slots, h.implied = implied, true
	case count == "*" || strings.EqualFold(count, "auto"):
		h.Slots = slotPerCore
	default:
		if h.Slots.Fixed, err = ParseNumber(count, 0, MaxSlots); err != nil {
			return nil, h, fmt.Errorf("the slots of %q: %w", item, err)
		}
	}
	if match := nthHost.FindStringSubmatch(pattern); match != nil {
		h.relative.n, _ = strconv.Atoi(match[1])
		return []string{pattern}, h, nil
	}
	if isAddress(pattern) {
		return []string{strings.Trim(pattern, "[]")}, h, nil
	}
	names, err = Expand(pattern)
	return names, h, err
}

// isAddress reports whether text is an IP address, perhaps in brackets.
func isAddress(text string) bool {
	if inner, found := strings.CutPrefix(text, "["); found {
		if text, found = strings.CutSuffix(inner, "]"); !found {
			return false
		}
	}
	addr, err := netip.ParseAddr(text)
	return err == nil && (addr.Zone() == "" || checkWord("zone", addr.Zone()) == nil)
}

// checkWord refuses a name that a remote shell could take for an option or a command.
func checkWord(kind, word string) error {
	switch {
	case word == "":
		return fmt.Errorf("a %s name is missing", kind)
	case len(word) > maxNameLength:
		return fmt.Errorf("the %s name %.20q... is longer than %d characters", kind, word, maxNameLength)
	case word[0] == '+' || word[0] == '^' || word[0] == '!':
		return fmt.Errorf("%q: a relative host is +nN, +e or +e:N, and an excluded one is ^NAME", word)
	case word[0] == '-' || strings.ContainsFunc(word, notInName):
		return fmt.Errorf("%q is not a %s name, which has letters, digits, dots, underscores and inner hyphens", word, kind)
	}
	return nil
}

func notInName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
}

// ParseNumber reads a whole number from lo to hi.
func ParseNumber(text string, lo, hi int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < lo || n > hi {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, lo, hi)
	}
	return n, nil
}
