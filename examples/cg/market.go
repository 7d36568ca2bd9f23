package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A reader takes in a Matrix Market file line by line. Its memory grows with the entries that it has
// seen, never with what the header promises.
type reader struct {
	line           int
	symmetric      bool // One triangle stands for both.
	size, promised int
	seen           int
	cells          map[[2]int]cell // The key is a row and a column, from 1.
}

type cell struct {
	value float64
	line  int
}

// readMatrix returns the entries, row by row, of a symmetric matrix with a positive diagonal.
func readMatrix(name string, text io.Reader) ([]entry, error) {
	var r reader
	entries, err := r.read(text)
	if err != nil {
		return nil, fmt.Errorf("%s:%d: %w", name, max(r.line, 1), err)
	}
	return entries, nil
}

func (r *reader) read(text io.Reader) ([]entry, error) {
	lines := bufio.NewScanner(text)
	for lines.Scan() {
		r.line++
		var err error
		switch words := strings.Fields(strings.TrimPrefix(lines.Text(), "\ufeff")); {
		case len(words) == 0:
		case r.cells == nil:
			err = r.banner(strings.ToLower(strings.Join(words, " ")))
		case strings.HasPrefix(words[0], "%"): // It is a comment.
		case r.size == 0:
			err = r.sizes(words)
		default:
			err = r.entry(words)
		}
		if err != nil {
			return nil, err
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		r.line++
		return nil, errors.New("the line is longer than 64 KiB")
	case err != nil:
		return nil, err
	case r.size == 0:
		return nil, errors.New("the file ends before the line with the matrix's size")
	case r.seen < r.promised:
		return nil, fmt.Errorf("the file ends after %d of its %d entries", r.seen, r.promised)
	}
	return r.sorted()
}

func (r *reader) banner(line string) error {
	kind, ok := strings.CutPrefix(line, "%%matrixmarket matrix ")
	if !ok {
		return errors.New(`a Matrix Market file begins "%%MatrixMarket matrix"; if this is one, unpack it or save it as UTF-8`)
	}
	switch kind {
	case "coordinate real general", "coordinate integer general":
	case "coordinate real symmetric", "coordinate integer symmetric":
		r.symmetric = true
	default:
		return fmt.Errorf("the matrix is %.60q, but must be coordinate, real or integer, and general or symmetric", kind)
	}
	r.cells = map[[2]int]cell{}
	return nil
}

func (r *reader) sizes(words []string) error {
	n := wholeNumbers(words)
	switch {
	case len(words) != 3 || len(n) != 3 || n[0] < 1 || n[2] < 0:
		return fmt.Errorf("want the numbers of rows, columns and entries, not %.60q", strings.Join(words, " "))
	case n[0] != n[1]:
		return fmt.Errorf("the matrix is %d x %d, but must be square", n[0], n[1])
	}
	r.size, r.promised = n[0], n[2]
	return nil
}

func (r *reader) entry(words []string) error {
	n := wholeNumbers(words)
	if len(words) != 3 || len(n) < 2 {
		return fmt.Errorf("want a row, a column and a value, not %.60q", strings.Join(words, " "))
	}
	row, column := n[0], n[1]
	value, err := strconv.ParseFloat(words[2], 64)
	earlier, twice := r.cells[[2]int{row, column}]
	switch {
	case err != nil || math.IsNaN(value) || math.IsInf(value, 0):
		return fmt.Errorf("want a finite number such as -1.5e3, not %.60q", words[2])
	case min(row, column) < 1 || max(row, column) > r.size:
		return fmt.Errorf("(%d, %d) is outside the matrix, whose rows and columns go from 1 to %d", row, column, r.size)
	case twice:
		return fmt.Errorf("line %d has given (%d, %d) already", earlier.line, row, column)
	case r.seen == r.promised:
		return fmt.Errorf("the file has more than the %d entries that it promised", r.promised)
	}
	r.seen++
	r.cells[[2]int{row, column}] = cell{value, r.line}
	if r.symmetric {
		r.cells[[2]int{column, row}] = cell{value, r.line}
	}
	return nil
}

// wholeNumbers returns those with which a line begins.
func wholeNumbers(words []string) (numbers []int) {
	for _, word := range words {
		n, err := strconv.Atoi(word)
		if err != nil {
			break
		}
		numbers = append(numbers, n)
	}
	return numbers
}

// sorted refuses a matrix that is plainly not for conjugate gradients, and points r.line at the reason.
func (r *reader) sorted() (entries []entry, err error) {
	for i := 1; i <= r.size; i++ {
		if c := r.cells[[2]int{i, i}]; c.value <= 0 {
			r.line = cmp.Or(c.line, r.line)
			return nil, fmt.Errorf("the matrix is not positive definite: (%d, %d), on the diagonal, is %g", i, i, c.value)
		}
	}
	for _, at := range slices.SortedFunc(maps.Keys(r.cells), func(a, b [2]int) int { return slices.Compare(a[:], b[:]) }) {
		row, column := at[0], at[1]
		c, mirror := r.cells[at], r.cells[[2]int{column, row}]
		if math.Abs(c.value-mirror.value) > 1e-12*math.Abs(c.value) {
			r.line = c.line
			return nil, fmt.Errorf("the matrix is not symmetric: (%d, %d) is %g, but (%d, %d) is %g", row, column, c.value, column, row, mirror.value)
		}
		entries = append(entries, entry{row - 1, column - 1, c.value})
	}
	return entries, nil
}
