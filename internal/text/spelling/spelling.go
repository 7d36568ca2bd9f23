// Package spelling finds the word that a user probably meant.
package spelling

import "strings"

// Nearest returns the known word closest to word, if it is close enough for word to be a typo: one
// edit, or two in a word of eight letters or more. Letter case is free, and a tie goes to the first.
func Nearest(word string, known []string) (string, bool) {
	typed := []rune(strings.ToLower(word))
	limit := 1
	if len(typed) >= 8 {
		limit = 2
	}
	best, found := "", false
	for _, candidate := range known {
		meant := []rune(strings.ToLower(candidate))
		if max(len(typed)-len(meant), len(meant)-len(typed)) > limit {
			continue
		}
		// Words with no letter in common, such as "a" and "b", are not typos for each other.
		if d := distance(typed, meant); d <= limit && d < max(len(typed), len(meant)) {
			best, found, limit = candidate, true, d-1
		}
	}
	return best, found
}

// Hint ends a message about an unknown word with "; did you mean ...?", or is empty if no known word is near.
func Hint(word string, known []string) string {
	if nearest, ok := Nearest(word, known); ok {
		return "; did you mean " + nearest + "?"
	}
	return ""
}

// Advice ends a message about an unknown word. It asks whether the nearest known word was meant, or
// lists them all if none is near.
func Advice(word string, known []string) string {
	if nearest, ok := Nearest(word, known); ok {
		return "did you mean " + nearest + "?"
	}
	return "there are " + strings.Join(known, ", ")
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b []rune) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, last, row = last, row, older
		row[0] = i + 1
		for j := range b {
			change := 1
			if a[i] == b[j] {
				change = 0
			}
			row[j+1] = min(last[j]+change, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
